"""A comparison or a history in words, as blocks of plain text for a terminal, Markdown or a page."""

from collections.abc import Iterator, Mapping, Sequence

from benchseal.analysis.blocks import LISTED, Block, Diff, Heading, TextTable, some
from benchseal.analysis.records import (
    Combined,
    Comparison,
    History,
    Paired,
    RunnerComparison,
    Source,
    Suite,
)
from benchseal.format.provenance import NO_DIFF
from benchseal.format.text import counted, day, percent
from benchseal.protocols.shared.rates import ALPHA

_TRUST = {
    "verified": "verified",
    "untrusted": "sealed by a key that you did not give",
    "unsealed": "not sealed",
}


def _seconds(milliseconds: int) -> str:
    return f"{milliseconds / 1000:,.1f} s"


def _diff(digest: str | None) -> str:
    return "none" if digest == NO_DIFF else (digest or "")[:12]


def _source(source: Source) -> str:
    repository = source.repository
    commit = f", commit {repository.commit[:12]}" if repository else ""
    diff = f" with {repository.changes(12)}" if repository and repository.dirty else ""
    return f"{source.name} ({_TRUST[source.trust]}, {day(source.created)}{commit}{diff})"


def _score_row(score: Paired) -> tuple[str, ...]:
    before, after = score.totals(" ").split()
    change = ""
    if score.interval and score.is_verdict:
        change = score.interval.as_points()
    elif score.interval:
        change = f"{score.interval.low:+z.3g} to {score.interval.high:+z.3g}"
    return (
        score.score,
        f"{before}/{score.shared}" if score.is_verdict else f"mean {before}",
        f"{after}/{score.shared}" if score.is_verdict else f"mean {after}",
        str(len(score.gained)),
        str(len(score.lost)),
        f"{score.p_value:.3g}" + " (significant)" * (score.p_value < ALPHA),
        change,
        score.clustered.as_points() if score.clustered else "",
    )


def _without_empty_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> TextTable:
    kept = [index for index in range(len(header)) if any(row[index] for row in rows)]
    return TextTable([header[index] for index in kept], [[row[index] for index in kept] for row in rows])


def _flipped(word: str, tasks_by_score: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Scores with the same tasks share a line, which names them unless it holds for all."""
    scores_by_tasks: dict[tuple[str, ...], list[str]] = {}
    for score, tasks in tasks_by_score.items():
        if tasks:
            scores_by_tasks.setdefault(tuple(sorted(tasks)), []).append(score)
    for tasks, scores in scores_by_tasks.items():
        label = f" ({', '.join(scores)})" if len(scores) < len(tasks_by_score) else ""
        yield f"{word}{label}: {some(tasks)}"


def _scores(scores: Sequence[Paired]) -> Iterator[Block]:
    tests = dict.fromkeys("exact McNemar" if score.is_verdict else "paired t" for score in scores)
    header = ("score", "before", "after", "gained", "lost", f"p, {' or '.join(tests)}", "change, 95%")
    yield _without_empty_columns((*header, "clustered by exercise"), [_score_row(score) for score in scores])
    yield from _flipped("Gained", {score.score: score.gained for score in scores})
    yield from _flipped("Lost", {score.score: score.lost for score in scores})


def _combined(combined: Combined) -> Iterator[Block]:
    total = combined.kept + combined.replaced
    scores = ", ".join(f"{score} {count:g}/{total}" for score, count in combined.passed.items())
    yield f"Combined score, which no single run had: {scores}."
    yield TextTable(
        ("source", "tasks used", "its wall time"),
        [
            (combined.whole, f"{combined.kept} kept", _seconds(combined.whole_wall_ms)),
            (combined.control, f"{combined.replaced} run again", _seconds(combined.control_wall_ms)),
        ],
    )


def _runner(found: RunnerComparison) -> Iterator[Block]:
    yield from _scores((found, *found.other_scores))
    if found.only_before or found.only_after:
        yield (
            f"The task sets differ, and are compared on the {found.shared} that they share. "
            f"Left out: {len(found.only_before)} from before, {len(found.only_after)} from after."
        )
    yield f"Claim: {found.claims[0]} before, {found.claims[1]} after."
    time = found.time_ms
    yield f"Time on the shared tasks: {_seconds(time.before)} before, {_seconds(time.after)} after."
    if cost := found.cost_microusd:
        yield f"Cost: ${cost.before / 10**6:,.4f} before, ${cost.after / 10**6:,.4f} after."
    if found.details:
        yield from found.details.blocks((found, *found.other_scores))
    if found.combined:
        yield from _combined(found.combined)


def comparison_blocks(comparison: Comparison) -> Iterator[Block]:
    """Lay out a comparison as headings, tables and lines."""
    yield f"Before: {_source(comparison.before)}"
    yield f"After: {_source(comparison.after)}"
    yield Heading("What differs")
    rows = [(change.factor, detail) for change in comparison.changes for detail in change.details[:LISTED]]
    yield TextTable(("what", "how"), rows) if rows else "Nothing that the runs record."
    yield from (f"Warning: {warning}" for warning in comparison.warnings)
    for file in comparison.layer_files:
        if file.diff:
            yield f"Layer {file.layer}, {file.file}:"
            yield Diff(file.diff)
    for name, found in comparison.runners.items():
        yield Heading(name)
        yield from _runner(found)
    yield Heading("Regression" if comparison.regression else "No regression found")
    for name, found in comparison.runners.items():
        yield from (f"{name}: {regression}" for regression in found.regressions)
    if comparison.unjudged:
        yield f"Not judged, because finished results are missing: {', '.join(comparison.unjudged)}."
    yield "One round is one sample: a task can flip with nothing changed."


def _round(suite: Suite, passed: float | None) -> str:
    if passed is None:
        return ""
    if suite.is_verdict:
        return f"{passed}/{suite.tasks} ({percent(passed, suite.tasks)})"
    return f"mean {passed / suite.tasks:.4g}"


def _trend(suite: Suite) -> str:
    *earlier, last = (passed for passed in suite.passed if passed is not None)
    if suite.fall_points and suite.is_verdict:
        fall = f"{suite.fall_points:.1f} points, or {suite.fall_percent:.1f}%"
        return f"It has fallen by {fall}, from its best in round {suite.best_round}."
    if suite.fall_points:
        return (
            f"Its mean is worse by {suite.fall_points / 100:.4g} than its best, in round {suite.best_round}."
        )
    if last == earlier[-1]:
        return f"Unchanged at {_round(suite, last)}; the best so far."
    direction = "Up" if last > earlier[-1] else "Down"
    return f"{direction} from {_round(suite, earlier[-1])} to {_round(suite, last)}; the best so far."


def history_blocks(history: History) -> Iterator[Block]:
    """Lay out a history as headings, tables and lines."""
    rows = []
    for index, source in enumerate(history.rounds):
        cells = (_round(suite, suite.passed[index]) for suite in history.suites)
        rows.append((str(index + 1), *cells, _source(source)))
    yield TextTable(("round", *(suite.name for suite in history.suites), "run"), rows)
    yield from (f"Warning: {warning}" for warning in history.warnings)
    for suite in history.suites:
        if len(suite.passed) - suite.passed.count(None) < 2:
            continue
        yield Heading(suite.name)
        yield _trend(suite)
        if suite.left_out:
            yield f"Counted over the {counted(suite.tasks, 'task')} of all rounds; {suite.left_out} left out."
        flips = [
            (
                flip.task,
                "gained" if flip.passed else "lost",
                str(flip.round),
                _diff(flip.diff_sha256),
                _diff(flip.task_diff_sha256),
                ", ".join(flip.changed) or "nothing recorded",
            )
            for flip in suite.flips
        ]
        if flips:
            header = ("task", "flip", "round", "repository's diff", "task's diff", "what changed")
            yield _without_empty_columns(header, flips)
