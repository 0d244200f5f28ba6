"""Follow each score over several rounds. A round is one run, and a series is the rounds of like work."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from benchseal.analysis import factors
from benchseal.analysis.blocks import Block, Heading, TextTable
from benchseal.analysis.likeness import likeness
from benchseal.analysis.results import Result, Source
from benchseal.analysis.scores import Score, Tally
from benchseal.analysis.wording import source_text
from benchseal.errors import CannotProceed
from benchseal.format.provenance import NO_DIFF
from benchseal.format.records import Record
from benchseal.format.text import counted, some


class Flip(Record, frozen=True):
    task: str
    round: int
    """From 1."""
    passed: bool
    diff_sha256: str | None
    """Of the repository's uncommitted changes in that round."""
    task_diff_sha256: str | None
    """For an anchor task: of what its command changed."""
    changed: tuple[str, ...]
    """The factors that differ from the task's round before."""


class PartialRound(Record, frozen=True):
    """A round that has a value for only some of a series' tasks."""

    round: int
    tasks: int
    passed: float


class Series(Record, frozen=True):
    name: str
    tasks: int
    """Those of its largest round, over which the counts are taken."""
    left_out: int
    scores: tuple[Tally | None, ...]
    """For each round, the partial ones too."""
    passed: tuple[float | None, ...]
    """For each round; None where it lacks any of those tasks. For a score that is a number, the sum."""
    partial: tuple[PartialRound, ...]
    is_verdict: bool
    best_round: int
    fall_points: float
    """From the best round to the last, in hundredths of the mean."""
    fall_percent: float
    flips: tuple[Flip, ...]


class History(Record, frozen=True):
    rounds: tuple[Source, ...]
    suites: tuple[Series, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Round:
    number: int
    result: Result
    score: Score


def _alike(before: Round, after: Round) -> set[str]:
    """Give the tasks that have a value in both rounds, and are the same work in both."""
    gaps = likeness(before.result, after.result)
    if any(gap.cause == "unlike" for gap in gaps):
        return set()
    redefined = {gap.name for gap in gaps if gap.cause == "redefined"}
    return (before.score.values.keys() & after.score.values.keys()) - redefined


def _grouped(runs: Sequence[Sequence[Result]]) -> list[list[Round]]:
    """Group the rounds of each score that share some like work. Each group starts with its largest round.

    Of several as large, the commonest counts, and then the latest.
    """
    rounds = [
        Round(number, result, score)
        for number, run in enumerate(runs, 1)
        for result in run
        for score in result.scores
        if score.series and score.values and not result.unfinished
    ]
    works = Counter(each.result.work_sha256 for each in rounds)
    rivals: dict[object, list[list[Round]]] = defaultdict(list)
    group_of = {}
    for each in sorted(rounds, key=lambda r: (-len(r.score.values), -works[r.result.work_sha256], -r.number)):
        known = rivals[each.score.series, each.score.key]
        group = next((group for group in known if _alike(group[0], each)), [])
        if not group:
            known.append(group)
        group.append(each)
        group_of[id(each)] = group
    return list({id(group_of[id(each)]): group_of[id(each)] for each in rounds}.values())


def flips(rounds: Sequence[Round]) -> Iterator[Flip]:
    """Find each verdict that differs from the one in the last round that had the same task."""
    last_seen: dict[str, Round] = {}
    for now in rounds:
        against: dict[int, tuple[set[str], tuple[str, ...]]] = {}
        for task, passed in now.score.values.items():
            earlier, last_seen[task] = last_seen.get(task, now), now
            if earlier.score.values[task] == passed:
                continue
            if earlier.number not in against:
                changes = factors.changes([(earlier.result, now.result)])
                against[earlier.number] = _alike(earlier, now), tuple(change.factor for change in changes)
            alike, changed = against[earlier.number]
            repository = now.result.source.repository
            task_diff = now.result.tasks[task].output if now.result.outputs == "diffs" else None
            if task in alike:
                diff = repository.diff_sha256 if repository else None
                yield Flip(task, now.number, bool(passed), diff, task_diff, changed)


def _series(group: Sequence[Round], name: str, count: int) -> Series:
    largest, rounds = group[0], sorted(group, key=lambda each: each.number)
    tasks = largest.score.values.keys()
    scores = {each.number: each.score.over(_alike(largest, each)) for each in rounds}
    totals = {number: score.total for number, score in scores.items() if len(score.values) == len(tasks)}
    sign = -1 if largest.score.lower_is_better else 1
    best = max(totals, key=lambda number: (sign * totals[number], number))
    fall = abs(totals[best] - totals[max(totals)])
    is_verdict = all(score.is_verdict for score in scores.values())
    numbers = range(1, count + 1)
    return Series(
        name=name,
        tasks=len(tasks),
        left_out=len({task for each in rounds for task in each.score.values} - tasks),
        scores=tuple(scores[number].tally() if number in scores else None for number in numbers),
        passed=tuple(map(totals.get, numbers)),
        partial=tuple(
            PartialRound(n, len(own.values), own.total) for n, own in scores.items() if n not in totals
        ),
        is_verdict=is_verdict,
        best_round=best,
        fall_points=100 * fall / len(tasks),
        fall_percent=100 * fall / abs(totals[best]) if totals[best] else 0.0,
        flips=tuple(flips(rounds)) if is_verdict else (),
    )


def _copies(runs: Sequence[Sequence[Result]]) -> Mapping[int, int]:
    """Map each run that holds nothing but another's results to that one. Of two equal, the first stays."""
    records = [{result.records_sha256 for result in run if not result.unfinished} - {""} for run in runs]
    kept: dict[int, list[int]] = defaultdict(list)
    copies = {}
    for index in sorted(range(len(runs)), key=lambda index: -len(records[index])):
        created = runs[index][0].source.created
        original = next((other for other in kept[created] if records[index] <= records[other]), None)
        if original is None or not (created or records[index]):
            kept[created].append(index)
        else:
            copies[index] = original
    return copies


def history(given: Sequence[Sequence[Result]]) -> History:
    """Follow each score through these runs, in the order given."""
    copies = _copies(given)
    runs = [run for index, run in enumerate(given) if index not in copies]
    groups = _grouped(runs)
    if not groups:
        raise CannotProceed("None of these runs has a finished runner.")
    sources = tuple(run[0].source for run in runs)
    warnings = [
        f"{later.label} was started before {earlier.label}. Are the rounds in order?"
        for earlier, later in pairwise(sources)
        if 0 < later.created < earlier.created
    ]
    for result in (result for run in runs for result in run):
        if result.unfinished:
            warnings.append(f"{result.runner} is not finished in {result.source.label}, and is left out.")
        warnings += result.warnings
    labels = [run[0].source.label for run in given]
    for copy, original in sorted(copies.items()):
        warnings.append(f"{labels[copy]} is the same run as {labels[original]}, and counts once.")
    suites = []
    firsts: dict[str | None, list[Round]] = defaultdict(list)
    for group in groups:
        same_name = firsts[group[0].score.series]
        same_name.append(group[0])
        name = f"{group[0].score.series} {len(same_name)}".removesuffix(" 1")
        suites.append(_series(group, name, len(runs)))
        for old, new in [(same_name[0], group[0]), *((group[0], each) for each in group[1:])]:
            gaps = (gap for gap in likeness(old.result, new.result) if gap.cause in ("unlike", "redefined"))
            if changed := some([gap.name for gap in gaps]):
                warnings.append(
                    f"Round {new.number} of {name} is other work than round {old.number}: {changed}."
                )
    return History(sources, tuple(suites), tuple(dict.fromkeys(warnings)))


def _diff(digest: str | None) -> str:
    return "none" if digest == NO_DIFF else (digest or "")[:12]


def _trend(series: Series) -> str:
    *earlier, last = (index for index, passed in enumerate(series.passed) if passed is not None)
    now, best = series.scores[last], series.best_round
    if series.fall_points and series.is_verdict:
        fall = f"{series.fall_points:.1f} points, or {series.fall_percent:.1f}%"
        return f"Down from {series.scores[best - 1]} to {now}: {fall}, from its best in round {best}."
    if series.fall_points:
        return f"Its mean is worse by {series.fall_points / 100:.4g} than its best, in round {best}."
    if series.passed[last] == series.passed[earlier[-1]]:
        return f"Unchanged at {now}; the best so far."
    return f"Better: from {series.scores[earlier[-1]]} to {now}; the best so far."


def history_blocks(history: History) -> Iterator[Block]:
    """Lay out a history as headings, tables and lines."""
    rows = []
    for index, source in enumerate(history.rounds):
        cells = ((series.scores[index], series.passed[index] is None) for series in history.suites)
        texts = (f"{'partial: ' * is_partial}{score}" if score else "" for score, is_partial in cells)
        rows.append((str(index + 1), *texts, source_text(source)))
    yield TextTable(("round", *(series.name for series in history.suites), "run"), rows)
    yield from (f"Warning: {warning}" for warning in history.warnings)
    for series in history.suites:
        whole = len(series.passed) - series.passed.count(None)
        if whole < 2 and not series.flips:
            continue
        yield Heading(series.name)
        if whole > 1:
            yield _trend(series)
        if series.partial:
            numbers = some([str(part.round) for part in series.partial])
            yield f"Rounds without all of its {series.tasks:,} tasks count only for flips: {numbers}."
        if series.left_out:
            yield f"Left out of the counts: {counted(series.left_out, 'task')} that its largest round lacks."
        flipped = [
            (
                flip.task,
                "gained" if flip.passed else "lost",
                str(flip.round),
                _diff(flip.diff_sha256),
                _diff(flip.task_diff_sha256),
                ", ".join(flip.changed) or "nothing recorded",
            )
            for flip in series.flips
        ]
        if flipped:
            header = ("task", "flip", "round", "repository's diff", "task's diff", "what changed")
            yield TextTable(header, flipped).without_empty_columns()
