"""A comparison or a history in words, as blocks of plain text for a terminal, Markdown or a page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from benchseal.comparison.records import (
    Combined,
    Comparison,
    History,
    Paired,
    RunnerComparison,
    Source,
    Training,
)
from benchseal.evidence import day
from benchseal.provenance import NO_DIFF
from benchseal.statistics import ALPHA, counted, percent

LISTED = 40
_STANDING = {
    "verified": "verified",
    "untrusted": "sealed by a key that you did not give",
    "unsealed": "not sealed",
}


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Diff:
    text: str


Block = str | Heading | Table | Diff


def _some(names: Sequence[str], separator: str = ", ") -> str:
    more = f" and {len(names) - LISTED} more" if len(names) > LISTED else ""
    return separator.join(names[:LISTED]) + more


def _seconds(milliseconds: int) -> str:
    return f"{milliseconds / 1000:,.1f} s"


def _number(value: float | None) -> str:
    return "none" if value is None else f"{value:.5g}"


def _diff(digest: str | None) -> str:
    return "none" if digest == NO_DIFF else (digest or "")[:12]


def _source(source: Source) -> str:
    repository = source.repository
    commit = f", commit {repository.commit[:12]}" if repository else ""
    diff = f" with {repository.changes(12)}" if repository and repository.dirty else ""
    return f"{source.name} ({_STANDING[source.standing]}, {day(source.created)}{commit}{diff})"


def _score_row(score: Paired) -> tuple[str, ...]:
    return (
        score.score,
        f"{score.passed_before}/{score.shared}",
        f"{score.passed_after}/{score.shared}",
        str(len(score.gained)),
        str(len(score.lost)),
        f"{score.p_value:.3g}" + " (significant)" * (score.p_value < ALPHA),
        score.interval.as_points(),
        score.clustered.as_points() if score.clustered else "",
    )


def _without_empty_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    kept = [index for index in range(len(header)) if any(row[index] for row in rows)]
    return Table([header[index] for index in kept], [[row[index] for index in kept] for row in rows])


def _flipped(word: str, tasks_by_score: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Scores with the same tasks share a line, which names them unless it holds for all."""
    scores_by_tasks: dict[tuple[str, ...], list[str]] = {}
    for score, tasks in tasks_by_score.items():
        if tasks:
            scores_by_tasks.setdefault(tuple(sorted(tasks)), []).append(score)
    for tasks, scores in scores_by_tasks.items():
        label = f" ({', '.join(scores)})" if len(scores) < len(tasks_by_score) else ""
        yield f"{word}{label}: {_some(tasks)}"


def _scores(scores: Sequence[Paired]) -> Iterator[Block]:
    header = ("score", "before", "after", "gained", "lost", "p, exact McNemar", "change, 95%")
    yield _without_empty_columns((*header, "clustered by exercise"), [_score_row(score) for score in scores])
    yield from _flipped("Gained", {score.score: score.gained for score in scores})
    yield from _flipped("Lost", {score.score: score.lost for score in scores})


def _training(training: Training) -> Iterator[Block]:
    if same := training.identical_weights:
        others = [run for run, identical in same.items() if not identical]
        yield f"Weights are identical in {len(same) - len(others)} of {len(same)} runs."
        if others:
            yield f"Weights differ: {_some(others)}"
    rows = [
        (
            change.lesson,
            change.metric,
            "; ".join(f"{one.seed}: {_number(one.before)} to {_number(one.after)}" for one in change.seeds),
            f"{change.interval.low:+z.3g} to {change.interval.high:+z.3g}" if change.interval else "",
        )
        for change in training.metrics
    ]
    if rows:
        yield Table(("lesson", "metric", "by seed", "mean change, 95%"), rows)


def _combined(combined: Combined) -> Iterator[Block]:
    total = combined.kept + combined.replaced
    scores = ", ".join(f"{score} {count}/{total}" for score, count in combined.passed.items())
    yield f"Combined score, which no single run had: {scores}."
    yield Table(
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
    if found.training:
        yield from _training(found.training)
    if found.ipo:
        yield f"Triples that differ: {_some(found.ipo.triples) or 'none'}"
        if found.other_scores:
            yield f"Answers that differ: {_some(found.ipo.answers) or 'none'}"
    if found.combined:
        yield from _combined(found.combined)


def comparison_blocks(comparison: Comparison) -> Iterator[Block]:
    yield f"Before: {_source(comparison.before)}"
    yield f"After: {_source(comparison.after)}"
    yield Heading("What differs")
    rows = [(change.factor, detail) for change in comparison.changes for detail in change.details[:LISTED]]
    yield Table(("what", "how"), rows) if rows else "Nothing that the runs record."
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
        yield f"Not judged, for want of finished results: {', '.join(comparison.unjudged)}."
    yield "One round is one sample: a task can flip with nothing changed."


def history_blocks(history: History) -> Iterator[Block]:
    rows = []
    for index, source in enumerate(history.rounds):
        counts = ((suite.passed[index], suite.tasks) for suite in history.suites)
        cells = (
            "" if passed is None else f"{passed}/{total} ({percent(passed, total)})"
            for passed, total in counts
        )
        rows.append((str(index + 1), *cells, _source(source)))
    yield Table(("round", *(suite.name for suite in history.suites), "run"), rows)
    yield from (f"Warning: {warning}" for warning in history.warnings)
    for suite in history.suites:
        if len(suite.passed) - suite.passed.count(None) < 2:
            continue
        yield Heading(suite.name)
        if suite.fall_points:
            fall = f"{suite.fall_points:.1f} points, or {suite.fall_percent:.1f}%"
            yield f"It has fallen by {fall}, from its best in round {suite.best_round}."
        else:
            yield "Its last round is as good as any."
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
