"""Follow each suite over several rounds. A suite is a runner's score on one set of tasks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from benchseal.analysis import factors, gate
from benchseal.analysis.blocks import some
from benchseal.analysis.records import Flip, History, PartialRound, Suite
from benchseal.analysis.sides import Side
from benchseal.analysis.two_runs import total
from benchseal.analysis.view import AnyView, Score
from benchseal.errors import CannotProceed

_CONTENT = "\0\0"
"""Stands between a task's id and the hash of its content."""


@dataclass
class _Track:
    kind: tuple[str, bool, bool]
    """The suite's name, and its score's kind and direction."""
    seen: set[str] = field(default_factory=set)
    rounds: dict[int, Score] = field(default_factory=dict)
    views: dict[int, AnyView] = field(default_factory=dict)

    def tasks(self) -> frozenset[str]:
        """The tasks of the largest round. Of several as large, the commonest counts, and then the latest."""
        sets = Counter(frozenset(score.values) for score in reversed(self.rounds.values()))
        return max(sets, key=lambda tasks: (len(tasks), sets[tasks]))


def _told_apart(scores: Iterable[tuple[int, AnyView, Score]]) -> Iterator[tuple[int, AnyView, Score]]:
    """Rename each task that has an earlier one's id, but other content. Without content, the id decides."""
    first: dict[tuple[str | None, str], str] = {}
    for index, view, score in scores:
        values = {}
        for task, value in score.values.items():
            content = view.content_of(task)
            is_other = content and first.setdefault((score.suite, task), content) != content
            values[f"{task}{_CONTENT}{content}" if is_other else task] = value
        yield index, view, replace(score, values=values)


def _tracks(sides: Sequence[Side]) -> list[_Track]:
    """Rounds of a runner that share no task are different suites."""
    finished = (
        (index, view, score)
        for index, side in enumerate(sides)
        for view in side.runners.values()
        for score in view.scores()
        if score.suite and score.values and view.evidence.finished
    )
    scores = list(_told_apart(finished))
    tracks: list[_Track] = []
    track_of = {}
    # The largest go first, so that two parts of one suite both find it.
    for place in sorted(range(len(scores)), key=lambda place: -len(scores[place][2].values)):
        score = scores[place][2]
        kind = (score.suite or "", score.is_verdict, score.lower_is_better)
        track = next((one for one in tracks if one.kind == kind and one.seen & score.values.keys()), None)
        if track is None:
            track = _Track(kind)
            tracks.append(track)
        track.seen |= score.values.keys()
        track_of[place] = track
    in_order = {}
    for place, (index, view, score) in enumerate(scores):
        track = track_of[place]
        track.rounds[index], track.views[index] = score, view
        in_order[id(track)] = track
    return list(in_order.values())


def _flips(track: _Track, sides: Sequence[Side]) -> Iterator[Flip]:
    last_seen: dict[str, int] = {}
    for index, score in track.rounds.items():
        repository, view = sides[index].source.repository, track.views[index]
        changed: dict[int, tuple[str, ...]] = {}
        for task, passed in score.values.items():
            earlier, last_seen[task] = last_seen.get(task, index), index
            if track.rounds[earlier].values[task] == passed:
                continue
            if earlier not in changed:
                changes = factors.changes([(track.views[earlier], view)])
                changed[earlier] = tuple(change.factor for change in changes)
            yield Flip(
                task=task.partition(_CONTENT)[0],
                round=index + 1,
                passed=bool(passed),
                diff_sha256=repository.diff_sha256 if repository else None,
                task_diff_sha256=view.task_diff_sha256(task),
                changed=changed[earlier],
            )


def _suite(track: _Track, name: str, sides: Sequence[Side]) -> Suite:
    _, is_verdict, lower_is_better = track.kind
    tasks = track.tasks()
    totals, partial = {}, []
    for index, score in track.rounds.items():
        if tasks <= score.values.keys():
            totals[index] = total(score, tasks)
        else:
            partial.append(PartialRound(index + 1, len(score.values), total(score, score.values)))
    best = max(totals, key=lambda index: (-totals[index] if lower_is_better else totals[index], index))
    fall = abs(totals[best] - totals[max(totals)])
    return Suite(
        name=name,
        tasks=len(tasks),
        left_out=len(track.seen - tasks),
        passed=tuple(totals.get(index) for index in range(len(sides))),
        partial=tuple(partial),
        is_verdict=is_verdict,
        best_round=best + 1,
        fall_points=100 * fall / len(tasks),
        fall_percent=100 * fall / abs(totals[best]) if totals[best] else 0.0,
        flips=tuple(_flips(track, sides)) if is_verdict else (),
    )


def _unlike_rounds(track: _Track, name: str) -> Iterator[str]:
    """Warn of each round whose work differs from the last round that had it."""
    reported: set[str] = set()
    tasks = track.tasks()
    whole = [index for index, score in track.rounds.items() if tasks <= score.values.keys()]
    for earlier, later in sorted({*pairwise(track.views), *pairwise(whole)}):
        gaps = gate.unlike_work(track.views[earlier], track.views[later])
        changed = some([gap.name for gap in gaps])
        text = f"{name} is not the same work in round {later + 1} as before. Changed: {changed}."
        if changed and text not in reported:
            reported.add(text)
            yield text


def _repeats(sides: Sequence[Side]) -> dict[int, int]:
    """Map each side that holds nothing but another's records to that one. Of two equal, the first stays."""
    records = [
        {
            (runner, entry.id, entry.process, entry.started)
            for runner, view in side.runners.items()
            for entry in view.evidence.units.values()
        }
        for side in sides
    ]
    fullest_first = sorted(range(len(sides)), key=lambda index: -len(records[index]))
    kept: dict[int, list[int]] = defaultdict(list)
    repeats = {}
    for index in fullest_first:
        same_start = kept[sides[index].source.created]
        original = next((other for other in same_start if records[index] <= records[other]), None)
        if original is None:
            same_start.append(index)
        else:
            repeats[index] = original
    return repeats


def distinct(sides: Sequence[Side]) -> list[int]:
    """Give the indices of the sides that `history` takes as rounds. A run sealed twice is one."""
    repeats = _repeats(sides)
    return [index for index in range(len(sides)) if index not in repeats]


def history(given: Sequence[Side]) -> History:
    """Follow each suite through these rounds, in the order given."""
    sides = [given[index] for index in distinct(given)]
    tracks = _tracks(sides)
    if not tracks:
        raise CannotProceed("None of these runs has a finished runner.")
    warnings = [
        f"{later.source.name} was started before {earlier.source.name}. Are the rounds in order?"
        for earlier, later in pairwise(sides)
        if 0 < later.source.created < earlier.source.created
    ]
    warnings += (
        f"{runner} is not finished in {side.source.name}, and is left out of that round."
        for side in sides
        for runner, results in side.runners.items()
        if not results.evidence.finished
    )
    warnings += (warning for side in sides for warning in side.warnings)
    warnings += (
        f"{given[index].source.name} is the same run as {given[original].source.name}, and counts once."
        for index, original in sorted(_repeats(given).items())
    )
    suites = []
    named: Counter[str] = Counter()
    for track in tracks:
        suite = track.kind[0]
        named[suite] += 1
        name = f"{suite} {named[suite]}" if named[suite] > 1 else suite
        suites.append(_suite(track, name, sides))
        warnings += _unlike_rounds(track, name)
    return History(tuple(side.source for side in sides), tuple(suites), tuple(warnings))
