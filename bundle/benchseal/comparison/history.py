"""Follow each suite over several rounds. A suite is a runner's score on one set of tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from benchseal.comparison import factors
from benchseal.comparison.records import Flip, History, Suite
from benchseal.comparison.scores import Verdicts, scores_of
from benchseal.comparison.sides import Side
from benchseal.errors import CannotProceed
from benchseal.protocols.anchors import task_of
from benchseal.run_format import RunnerName


@dataclass
class _Track:
    runner: RunnerName
    kind: str
    name: str
    shared: set[str]
    rounds: dict[int, Verdicts] = field(default_factory=dict)


def _kind(runner: RunnerName, protocol: str, score: str) -> str:
    if runner == "ipo":
        return f"{runner} {score}"
    return "course" if protocol.startswith("course-") else runner


def _tracks(sides: Sequence[Side]) -> list[_Track]:
    """Rounds of a runner that share no task are different suites."""
    tracks: list[_Track] = []
    for index, side in enumerate(sides):
        for runner, results in side.runners.items():
            scores = list(scores_of(results).verdicts.items())
            for score, verdicts in scores if runner == "ipo" else scores[:1]:
                if not verdicts or not results.evidence.finished:
                    continue
                kind = _kind(runner, results.summary.protocol, score)
                alike = [track for track in tracks if track.kind == kind]
                track = next((track for track in alike if track.shared & verdicts.keys()), None)
                if track is None:
                    track = _Track(runner, kind, f"{kind} {len(alike) + 1}" if alike else kind, set(verdicts))
                    tracks.append(track)
                track.shared &= verdicts.keys()
                track.rounds[index] = verdicts
    return tracks


def _task_diff(side: Side, task: str) -> str:
    """That of the repeat which decided the task."""
    trials = side.runners["anchors"].evidence.units.values()
    own = (entry.result for entry in trials if task_of(entry.id) == task)
    return str(min(own, key=lambda trial: trial.passed).diff_sha256)


def _flips(track: _Track, sides: Sequence[Side]) -> Iterator[Flip]:
    last_seen: dict[str, int] = {}
    for index, verdicts in track.rounds.items():
        side = sides[index]
        changed: dict[int, tuple[str, ...]] = {}
        for task, passed in verdicts.items():
            earlier, last_seen[task] = last_seen.get(task, index), index
            if track.rounds[earlier][task] == passed:
                continue
            if earlier not in changed:
                pair = sides[earlier].runners[track.runner], side.runners[track.runner]
                changed[earlier] = tuple(change.factor for change in factors.changes([pair]))
            yield Flip(
                task=task,
                round=index + 1,
                passed=passed,
                diff_sha256=side.source.repository.diff_sha256 if side.source.repository else None,
                task_diff_sha256=_task_diff(side, task) if track.runner == "anchors" else None,
                changed=changed[earlier],
            )


def _suite(track: _Track, sides: Sequence[Side]) -> Suite:
    counts = {index: sum(one[task] for task in track.shared) for index, one in track.rounds.items()}
    best = max(counts, key=lambda index: (counts[index], index))
    fall = counts[best] - counts[max(counts)]
    return Suite(
        name=track.name,
        tasks=len(track.shared),
        left_out=len({task for one in track.rounds.values() for task in one} - track.shared),
        passed=tuple(counts.get(index) for index in range(len(sides))),
        best_round=best + 1,
        fall_points=100 * fall / len(track.shared),
        fall_percent=100 * fall / counts[best] if fall else 0.0,
        flips=tuple(_flips(track, sides)),
    )


def history(sides: Sequence[Side]) -> History:
    """The rounds are taken in the order given."""
    if not (tracks := _tracks(sides)):
        raise CannotProceed("None of these runs has a finished runner.")
    warnings = [
        f"{later.source.name} was begun before {earlier.source.name}. Are the rounds in order?"
        for earlier, later in pairwise(sides)
        if later.source.created < earlier.source.created
    ]
    warnings += (
        f"{runner} is not finished in {side.source.name}, and is left out of that round."
        for side in sides
        for runner, results in side.runners.items()
        if not results.evidence.finished
    )
    suites = tuple(_suite(track, sides) for track in tracks)
    return History(tuple(side.source for side in sides), suites, tuple(warnings))
