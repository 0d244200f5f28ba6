"""A comparison or a history in words, as blocks of plain text for a terminal, Markdown or a page."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from benchseal.analysis.blocks import LISTED, Block, Diff, Heading, TextTable, some
from benchseal.analysis.records import (
    Combined,
    Comparison,
    Gap,
    History,
    Paired,
    RunnerComparison,
    Source,
    Suite,
)
from benchseal.analysis.statistics import FEWEST_FLIPS
from benchseal.format.provenance import NO_DIFF
from benchseal.format.text import counted, day, percent
from benchseal.protocols.shared.rates import ALPHA

_TRUST = {
    "verified": "verified",
    "untrusted": "sealed by a key that you did not give",
    "unsealed": "not sealed",
}
_CAUSES = {
    "missing": "{} is missing",
    "redefined": "{} was redefined",
    "new": "{} is new",
    "unlike": "the runs differ in {}",
    "setting": "the runs differ in {}",
    "unfinished": "{} is unfinished",
    "too-few": "too few tasks to tell",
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
    yield TextTable((*header, "clustered by exercise"), list(map(_score_row, scores))).without_empty_columns()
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
    for score in found.other_scores:
        if score.shared != found.shared:
            yield f"{score.score} is over the {counted(score.shared, 'task')} with a value in both runs."
    yield f"Claim: {found.claims[0]} before, {found.claims[1]} after."
    time = found.time_ms
    if time.before or time.after:
        yield f"Time on the shared tasks: {_seconds(time.before)} before, {_seconds(time.after)} after."
    if cost := found.cost_microusd:
        yield f"Cost: ${cost.before / 10**6:,.4f} before, ${cost.after / 10**6:,.4f} after."
    if found.details:
        yield from found.details.blocks((found, *found.other_scores))
    if found.combined:
        yield from _combined(found.combined)


def headline(runners: Mapping[str, RunnerComparison], gaps: Sequence[Gap], *, sampled: bool) -> str:
    """Give a comparison's verdict in one line. `sampled` says that its tasks stand for others like them."""
    regressed = [f"{name}: {text}" for name, found in runners.items() for text in found.regressions]
    if regressed:
        return f"Regression in {_first_few(regressed)}"
    if gaps:
        return f"Not judged: {_first_few([_CAUSES[gap.cause].format(gap.name) for gap in gaps])}"
    if not runners:
        return "Not judged: the runs share no finished task"
    if sampled and all(found.shared < FEWEST_FLIPS for found in runners.values()):
        return "Nothing got worse, but there are too few tasks to tell the runs apart"
    return "No regression found"


def _first_few(phrases: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(phrases))
    more = f"; and {len(distinct) - 3:,} more" if len(distinct) > 3 else ""
    return "; ".join(distinct[:3]) + more


def _gaps(title: str, gaps: Sequence[Gap]) -> Iterator[Block]:
    if gaps:
        rows = [(gap.runner, gap.name, f"{gap.cause}: {gap.detail}") for gap in gaps[:LISTED]]
        yield TextTable(("suite", title, "why"), rows)
    if len(gaps) > LISTED:
        yield f"And {len(gaps) - LISTED:,} more, which --json lists."


def _verdict(comparison: Comparison) -> Iterator[Block]:
    accepted = f" ({counted(len(comparison.accepted), 'change')} accepted)" if comparison.accepted else ""
    yield Heading(comparison.headline + accepted)
    old_label, new_label = comparison.labels
    for name, found in comparison.runners.items():
        leading = found.details.leading((found, *found.other_scores)) if found.details else found
        score, before, after, *_ = _score_row(leading)
        if comparison.labels == ("before", "after"):
            yield f"{name}, {score}: {before} before, {after} after."
        else:
            yield f"{name}, {score}: {before} with {old_label}, {after} with {new_label}."
    regressed = [
        f"{name}: {text}" for name, found in comparison.runners.items() for text in found.regressions
    ]
    if len(regressed) > 3:
        yield from regressed
    yield from _gaps("not judged", comparison.not_judged)
    yield from _gaps("accepted", comparison.accepted)


def comparison_blocks(comparison: Comparison, failures: Iterable[Block] = ()) -> Iterator[Block]:
    """Lay out a comparison: the verdict, then `failures`, then what differs and each suite's scores."""
    yield from _verdict(comparison)
    yield from failures
    yield Heading("What differs")
    yield f"Before: {_source(comparison.before)}"
    yield f"After: {_source(comparison.after)}"
    rows = [(change.factor, detail) for change in comparison.changes for detail in change.details[:LISTED]]
    if rows:
        yield TextTable(("what", "how"), rows)
    elif comparison.runners:
        yield "Nothing that the runs record."
    yield from (f"Warning: {warning}" for warning in comparison.warnings)
    for file in comparison.layer_files:
        if file.diff:
            yield f"Layer {file.layer}, {file.file}:"
            yield Diff(file.diff)
    for name, found in comparison.runners.items():
        yield Heading(name)
        yield from _runner(found)
    yield "One round is one sample: a task can flip with nothing changed."


def _round(suite: Suite, passed: float | None) -> str:
    if passed is None:
        return ""
    if suite.is_verdict:
        return f"{passed}/{suite.tasks} ({percent(passed, suite.tasks)})"
    return f"mean {passed / suite.tasks:.4g}"


def _cell(suite: Suite, index: int) -> str:
    for part in suite.partial:
        if part.round == index + 1:
            score = (
                f"{part.passed}/{part.tasks}" if suite.is_verdict else f"mean {part.passed / part.tasks:.4g}"
            )
            return f"partial: {score}"
    return _round(suite, suite.passed[index])


def _trend(suite: Suite) -> str:
    *earlier, last = (passed for passed in suite.passed if passed is not None)
    if suite.fall_points and suite.is_verdict:
        best = _round(suite, suite.passed[suite.best_round - 1])
        fall = f"{suite.fall_points:.1f} points, or {suite.fall_percent:.1f}%"
        return (
            f"Down from {best} to {_round(suite, last)}: {fall}, from its best in round {suite.best_round}."
        )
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
        cells = (_cell(suite, index) for suite in history.suites)
        rows.append((str(index + 1), *cells, _source(source)))
    yield TextTable(("round", *(suite.name for suite in history.suites), "run"), rows)
    yield from (f"Warning: {warning}" for warning in history.warnings)
    for suite in history.suites:
        whole = len(suite.passed) - suite.passed.count(None)
        if whole < 2 and not suite.flips:
            continue
        yield Heading(suite.name)
        if whole > 1:
            yield _trend(suite)
        if suite.partial:
            numbers = some([str(part.round) for part in suite.partial])
            yield f"Rounds without all of its {suite.tasks:,} tasks count only for flips: {numbers}."
        if suite.left_out:
            yield f"Left out of the counts: {counted(suite.left_out, 'task')} that its largest round lacks."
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
            yield TextTable(header, flips).without_empty_columns()
