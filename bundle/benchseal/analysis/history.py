"""Follow each suite over several rounds. A suite is a runner's score on one set of tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from benchseal.analysis import factors
from benchseal.analysis.records import Flip, History, Suite
from benchseal.analysis.sides import Side
from benchseal.analysis.two_runs import total
from benchseal.analysis.view import AnyView, Score
from benchseal.errors import CannotProceed


@dataclass
class _Track:
    kind: tuple[str, bool, bool]
    """The suite's name, and its score's kind and direction."""
    name: str
    shared: set[str]
    rounds: dict[int, Score] = field(default_factory=dict)
    views: dict[int, AnyView] = field(default_factory=dict)


def _tracks(sides: Sequence[Side]) -> list[_Track]:
    """Rounds of a runner that share no task are different suites."""
    tracks: list[_Track] = []
    for index, side in enumerate(sides):
        for view in side.runners.values():
            for score in view.scores():
                if not (score.suite and score.values and view.evidence.finished):
                    continue
                kind = (score.suite, score.is_verdict, score.lower_is_better)
                named = [track for track in tracks if track.kind[0] == score.suite]
                track = next(
                    (one for one in named if one.kind == kind and one.shared & score.values.keys()), None
                )
                if track is None:
                    name = f"{score.suite} {len(named) + 1}" if named else score.suite
                    track = _Track(kind, name, set(score.values))
                    tracks.append(track)
                track.shared &= score.values.keys()
                track.rounds[index], track.views[index] = score, view
    return tracks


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
                task=task,
                round=index + 1,
                passed=bool(passed),
                diff_sha256=repository.diff_sha256 if repository else None,
                task_diff_sha256=view.task_diff_sha256(task),
                changed=changed[earlier],
            )


def _suite(track: _Track, sides: Sequence[Side]) -> Suite:
    _, is_verdict, lower_is_better = track.kind
    totals = {index: total(score, track.shared) for index, score in track.rounds.items()}
    best = max(totals, key=lambda index: (-totals[index] if lower_is_better else totals[index], index))
    fall = abs(totals[best] - totals[max(totals)])
    return Suite(
        name=track.name,
        tasks=len(track.shared),
        left_out=len({task for score in track.rounds.values() for task in score.values} - track.shared),
        passed=tuple(totals.get(index) for index in range(len(sides))),
        is_verdict=is_verdict,
        best_round=best + 1,
        fall_points=100 * fall / len(track.shared),
        fall_percent=100 * fall / abs(totals[best]) if totals[best] else 0.0,
        flips=tuple(_flips(track, sides)) if is_verdict else (),
    )


def history(sides: Sequence[Side]) -> History:
    """Follow each suite through these rounds, in the order given."""
    if not (tracks := _tracks(sides)):
        raise CannotProceed("None of these runs has a finished runner.")
    warnings = [
        f"{later.source.name} was started before {earlier.source.name}. Are the rounds in order?"
        for earlier, later in pairwise(sides)
        if later.source.created < earlier.source.created
    ]
    warnings += (
        f"{runner} is not finished in {side.source.name}, and is left out of that round."
        for side in sides
        for runner, results in side.runners.items()
        if not results.evidence.finished
    )
    warnings += (warning for side in sides for warning in side.warnings)
    suites = tuple(_suite(track, sides) for track in tracks)
    return History(tuple(side.source for side in sides), suites, tuple(warnings))
