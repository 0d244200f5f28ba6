"""Compare two runs on the tasks that they share."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from msgspec import structs

from benchseal.analysis import factors
from benchseal.analysis.records import Combined, Comparison, Pair, Paired, RunnerComparison
from benchseal.analysis.sides import Side
from benchseal.analysis.statistics import clustered, mcnemar, mean_interval, paired_t, tango
from benchseal.analysis.view import AnyView, Score
from benchseal.analysis.views import view_types
from benchseal.errors import CannotProceed
from benchseal.format.records import plain


def total(score: Score, tasks: Iterable[str]) -> float:
    """Count the passes among these tasks or, for a score that is a number, add it up."""
    values = [score.values[task] for task in tasks]
    return sum(values) if score.is_verdict else math.fsum(values)


def paired(
    before: Score, after: Score, cluster_of: Callable[[str], str | None] = lambda _: None
) -> Paired | None:
    """Compare one score task by task. None if the two share no task."""
    old, new = before.values, after.values
    changes = {task: new[task] - old[task] for task in old if task in new}
    if not changes:
        return None
    sign = -1 if before.lower_is_better else 1
    gained = tuple(task for task, change in changes.items() if sign * change > 0)
    lost = tuple(task for task, change in changes.items() if sign * change < 0)
    clusters = defaultdict(list)
    for task, change in changes.items():
        clusters[cluster_of(task)].append(int(change))
    steps = list(changes.values())
    return Paired(
        score=before.name,
        shared=len(changes),
        passed_before=total(before, changes),
        passed_after=total(after, changes),
        gained=gained,
        lost=lost,
        only_before=tuple(task for task in old if task not in new),
        only_after=tuple(task for task in new if task not in old),
        p_value=mcnemar(len(gained), len(lost)) if before.is_verdict else paired_t(steps),
        interval=tango(len(gained), len(lost), len(steps)) if before.is_verdict else mean_interval(steps),
        clustered=clustered(list(clusters.values())) if before.is_verdict and None not in clusters else None,
        is_verdict=before.is_verdict,
        lower_is_better=before.lower_is_better,
    )


def _score_pairs(before: AnyView, after: AnyView) -> list[tuple[Score, Score]]:
    """Scores are the same only if their names, kinds and directions are."""
    later = {(score.name, score.is_verdict, score.lower_is_better): score for score in after.scores()}
    earlier = {(score.name, score.is_verdict, score.lower_is_better): score for score in before.scores()}
    return [(score, later[key]) for key, score in earlier.items() if key in later]


def _combined(whole: AnyView, control: AnyView, whole_name: str, control_name: str) -> Combined:
    if not (whole.evidence.finished and control.evidence.finished):
        raise CannotProceed(
            f"{whole.evidence.runner} is not finished in both runs, so they cannot be combined."
        )
    scores = _score_pairs(whole, control)
    old, new = (score.values for score in scores[0])
    if extra := [task for task in new if task not in old]:
        raise CannotProceed(
            f"{control_name} is not a subset of {whole_name}, which lacks {extra[0]}.",
            "Give the whole run first, and the control run second.",
        )
    return Combined(
        whole=whole_name,
        control=control_name,
        kept=len(old) - len(new),
        replaced=len(new),
        passed={
            one.name: total(replace(one, values={**one.values, **other.values}), one.values)
            for one, other in scores
            if one.values
        },
        whole_wall_ms=whole.wall_ms(),
        control_wall_ms=control.wall_ms(),
    )


def _runner(before: AnyView, after: AnyView) -> RunnerComparison | None:
    scores, gating = [], []
    for old, new in _score_pairs(before, after):
        if found := paired(old, new, before.cluster_of):
            scores.append(found)
            gating += [found] if old.gates else []
    if not scores:
        return None
    old_ms, new_ms = before.time_ms(), after.time_ms()
    shared = old_ms.keys() & new_ms.keys()
    old_cost, new_cost = before.cost_microusd(shared), after.cost_microusd(shared)
    details = before.details(after)
    return RunnerComparison(
        **structs.asdict(scores[0]),
        other_scores=tuple(scores[1:]),
        claims=(before.summary.claim, after.summary.claim),
        time_ms=Pair(sum(old_ms[task] for task in shared), sum(new_ms[task] for task in shared)),
        cost_microusd=None if old_cost is None or new_cost is None else Pair(old_cost, new_cost),
        regressions=tuple(before.regressions(gating, details)),
        details=details,
        combined=None,
    )


def _warnings(before: Side, after: Side, compared: Collection[str]) -> Iterator[str]:
    for runner, view in before.runners.items():
        if after.like(view) is None:
            yield f"{runner} is not compared: only {before.source.name} has results of it."
        elif runner not in compared:
            yield f"{runner} is not compared: the runs share none of its tasks."
    for runner, view in after.runners.items():
        if before.like(view) is None:
            yield f"{runner} is not compared: only {after.source.name} has results of it."
    for side in (before, after):
        for runner, view in side.runners.items():
            if not view.evidence.finished:
                yield f"{runner} is not finished in {side.source.name}."
        yield from side.warnings


def compare(before: Side, after: Side, *, combine: bool = False) -> Comparison:
    """Compare each suite that both runs have, under its runner's name in `before`.

    With `combine`, `after` is a control run that stands in for part of `before`.
    """
    runners, pairs, judged = {}, [], set()
    for name, old in before.runners.items():
        new = after.like(old)
        found = _runner(old, new) if new else None
        if new is None or found is None:
            continue
        combined = _combined(old, new, before.source.name, after.source.name) if combine else None
        runners[name] = structs.replace(found, combined=combined)
        pairs.append((old, new))
        if new.evidence.finished:
            judged.add(name)
    if not runners:
        raise CannotProceed(f"{before.source.name} and {after.source.name} share no finished task.")
    changes, files = factors.changes(pairs), factors.layer_files(pairs)
    warnings = list(_warnings(before, after, runners))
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
        runners=runners,
        unjudged=tuple(name for name in before.runners if name not in judged),
        regression=any(found.regressions for found in runners.values()),
    )


def as_json(comparison: Comparison, before: Side) -> dict[str, object]:
    """Give what `--json` prints: each runner has every view's key for details, and a value under its own."""
    document = plain(comparison)
    for name, found in document["runners"].items():
        details = found.pop("details")
        for key in dict.fromkeys(view.details_key for view in view_types() if view.details_key):
            found[key] = details if key == before.runners[name].details_key else None
    return dict(document)
