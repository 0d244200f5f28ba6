"""Compare two runs on the tasks that they share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from benchseal.comparison import details, factors
from benchseal.comparison.records import Combined, Comparison, Pair, Paired, RunnerComparison, Training
from benchseal.comparison.scores import Scores, Verdicts, scores_of
from benchseal.comparison.sides import Results, Side
from benchseal.errors import CannotProceed
from benchseal.protocols.ipo.summary import task_use
from benchseal.run_format import RunnerName
from benchseal.statistics import ALPHA, clustered, mcnemar, tango


def paired(score: str, before: Verdicts, after: Verdicts, *, by_exercise: bool = False) -> Paired | None:
    """None if the two share no task."""
    if not (shared := [task for task in before if task in after]):
        return None
    gained = tuple(task for task in shared if after[task] > before[task])
    lost = tuple(task for task in shared if after[task] < before[task])
    exercises = defaultdict(list)
    for task in shared:
        exercises[task.partition("/")[2]].append(after[task] - before[task])
    return Paired(
        score=score,
        shared=len(shared),
        passed_before=sum(before[task] for task in shared),
        passed_after=sum(after[task] for task in shared),
        gained=gained,
        lost=lost,
        only_before=tuple(task for task in before if task not in after),
        only_after=tuple(task for task in after if task not in before),
        p_value=mcnemar(len(gained), len(lost)),
        interval=tango(len(gained), len(lost), len(shared)),
        clustered=clustered(list(exercises.values())) if by_exercise else None,
    )


def _regressions(runner: RunnerName, scores: Sequence[Paired], training: Training | None) -> Iterator[str]:
    """Fewer than six flips are never significant, so a small set of anchors gates on any lost task."""
    for score in scores:
        if runner == "anchors" and score.lost:
            yield f"lost {', '.join(score.lost)}"
        elif score.score != "first passes" and len(score.lost) > len(score.gained) and score.p_value < ALPHA:
            yield f"{score.score} fell from {score.passed_before} to {score.passed_after}"
    for change in training.metrics if training else ():
        if change.metric == details.ACCURACY and change.interval and change.interval.high < 0:
            yield f"the accuracy of {change.lesson} fell over its seeds"


def _cost(before: Results, after: Results, old: Scores, new: Scores, shared: Sequence[str]) -> Pair | None:
    if before.evidence.runner == "ipo":
        uses = [task_use(side.evidence) for side in (before, after)]
        costs = [[use.cost_microusd if use else None] for use in uses]
    else:
        costs = [[side.cost.get(task) for task in shared] for side in (old, new)]
    return None if any(None in side for side in costs) else Pair(*(sum(filter(None, side)) for side in costs))


def _combined(whole: Side, control: Side, runner: RunnerName) -> Combined:
    results = whole.runners[runner], control.runners[runner]
    old, new = (scores_of(side).verdicts for side in results)
    main = next(iter(old))
    if not all(side.evidence.finished for side in results):
        raise CannotProceed(f"{runner} is not finished in both runs, so they cannot be combined.")
    if extra := [task for task in new[main] if task not in old[main]]:
        raise CannotProceed(
            f"{control.source.name} is no part of {whole.source.name}, which lacks {extra[0]}.",
            "Give the whole run first, and the control run second.",
        )
    whole_ms, control_ms = (
        side.summary.times.wall_ms
        if runner == "polyglot"
        else sum(entry.duration_ms for entry in side.evidence.units.values())
        for side in results
    )
    return Combined(
        whole=whole.source.name,
        control=control.source.name,
        kept=len(old[main]) - len(new[main]),
        replaced=len(new[main]),
        passed={
            score: sum(new[score].get(task, passed) for task, passed in verdicts.items())
            for score, verdicts in old.items()
            if verdicts
        },
        whole_wall_ms=whole_ms,
        control_wall_ms=control_ms,
    )


def _runner(first: Side, second: Side, runner: RunnerName, *, combine: bool) -> RunnerComparison | None:
    before, after = first.runners[runner], second.runners[runner]
    old, new = scores_of(before), scores_of(after)
    scores = [
        found
        for name, verdicts in old.verdicts.items()
        if (found := paired(name, verdicts, new.verdicts[name], by_exercise=runner == "polyglot"))
    ]
    if not scores:
        return None
    shared = [task for task in old.time_ms if task in new.time_ms]
    training = details.training_changes(before, after) if runner == "mnist" else None
    return RunnerComparison(
        **asdict(scores[0]),
        other_scores=tuple(scores[1:]),
        claims=(before.summary.claim, after.summary.claim),
        time_ms=Pair(*(sum(side.time_ms[task] for task in shared) for side in (old, new))),
        cost_microusd=_cost(before, after, old, new, shared),
        regressions=tuple(_regressions(runner, scores, training)),
        training=training,
        ipo=details.ipo_changes(before, after) if runner == "ipo" else None,
        combined=_combined(first, second, runner) if combine else None,
    )


def _warnings(before: Side, after: Side, compared: Sequence[RunnerName]) -> Iterator[str]:
    for runner in {**before.runners, **after.runners}:
        sides = [side for side in (before, after) if runner in side.runners]
        if len(sides) == 1:
            yield f"{runner} is not compared: only {sides[0].source.name} has results of it."
        elif runner not in compared:
            yield f"{runner} is not compared: the runs share none of its tasks."
        for side in sides:
            if not side.runners[runner].evidence.finished:
                yield f"{runner} is not finished in {side.source.name}."


def compare(before: Side, after: Side, *, combine: bool = False) -> Comparison:
    """With `combine`, `after` is a control run that stands in for part of `before`."""
    both = [runner for runner in before.runners if runner in after.runners]
    runners = {name: found for name in both if (found := _runner(before, after, name, combine=combine))}
    if not runners:
        raise CannotProceed(f"{before.source.name} and {after.source.name} share no finished task.")
    pairs = [(before.runners[runner], after.runners[runner]) for runner in runners]
    changes, files = factors.changes(pairs), factors.layer_files(pairs)
    warnings = list(_warnings(before, after, list(runners)))
    if len(changes) > 1:
        named = ", ".join(change.factor for change in changes)
        warnings.insert(
            0, f"More than one thing changed ({named}), so the cause of any difference is unknown."
        )
    return Comparison(
        before=before.source,
        after=after.source,
        changes=changes,
        changed_layers=tuple(dict.fromkeys(file.layer for file in files)),
        layer_files=files,
        warnings=tuple(warnings),
        runners={str(runner): found for runner, found in runners.items()},
        unjudged=tuple(
            name
            for name in before.runners
            if name not in runners or not after.runners[name].evidence.finished
        ),
        regression=any(found.regressions for found in runners.values()),
    )
