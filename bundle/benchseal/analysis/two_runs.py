"""Compare two runs on the tasks that they share."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from benchseal.analysis import factors, gate
from benchseal.analysis.records import Combined, Comparison, Details, Gap, Pair, Paired, RunnerComparison
from benchseal.analysis.sides import Side
from benchseal.analysis.statistics import clustered, mcnemar, mean_interval, paired_t, tango
from benchseal.analysis.view import AnyView, Score
from benchseal.analysis.views import view_types
from benchseal.analysis.wording import headline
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
    later = {score.kind: score for score in after.scores_beside(before)}
    return [(score, later[score.kind]) for score in before.scores_beside(after) if score.kind in later]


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


def _judge(
    before: AnyView, after: AnyView, details: Details | None, accept: Sequence[str]
) -> tuple[tuple[str, ...], list[Gap]]:
    """Give one suite's regressions and gaps. Unlike work has no regression, unless the user accepts it."""
    gaps = list(gate.unlike_work(before, after))
    unlike = [gap for gap in gaps if not gate.is_accepted(gap, accept)]
    gaps += gate.changed_settings(before, after)
    if any(gap.cause == "unlike" for gap in unlike):
        return (), gaps
    redefined = {gap.name for gap in unlike}
    scores = []
    for old, new in _score_pairs(before, after):
        values = {task: value for task, value in old.values.items() if task not in redefined}
        found = paired(replace(old, values=values), new) if old.gates else None
        if found:
            scores.append(found)
    details = details.without(redefined) if details else None
    gaps += gate.too_little(before, scores, details)
    return tuple(before.regressions(scores, details)), gaps


def _runner(before: AnyView, after: AnyView) -> RunnerComparison | None:
    pairs = (paired(old, new, before.cluster_of) for old, new in _score_pairs(before, after))
    scores = [found for found in pairs if found]
    if not scores:
        return None
    old_ms, new_ms = before.time_ms(), after.time_ms()
    shared = old_ms.keys() & new_ms.keys()
    old_cost, new_cost = before.cost_microusd(shared), after.cost_microusd(shared)
    return RunnerComparison(
        **structs.asdict(scores[0]),
        other_scores=tuple(scores[1:]),
        claims=(before.summary.claim, after.summary.claim),
        time_ms=Pair(sum(old_ms[task] for task in shared), sum(new_ms[task] for task in shared)),
        cost_microusd=None if old_cost is None or new_cost is None else Pair(old_cost, new_cost),
        regressions=(),
        details=before.details(after),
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


def _uncompared(before: Side, after: Side, *, is_control: bool) -> Iterator[Gap]:
    """Find the work that is not in both runs. A control run leaves out tasks by design."""
    for side, label in ((before, "BEFORE"), (after, "AFTER")):
        for runner, reason in side.stopped.items():
            yield Gap(runner, runner, "unfinished", f"{label} stopped before its first result: {reason}")
        for runner, view in side.runners.items():
            yield from gate.unfinished(view, runner, label)
    for runner, old in before.runners.items():
        new = after.like(old)
        if new is None:
            if runner not in after.stopped:
                yield Gap(runner, runner, "missing", "AFTER has no results of it")
            continue
        if not is_control:
            yield from gate.missing_work(old, new)
        if old.evidence.finished:
            yield from gate.new_work(old, new)
    for runner, new in after.runners.items():
        if before.like(new) is None and runner not in before.stopped:
            yield from gate.new_work(None, new)


def compare(
    before: Side,
    after: Side,
    *,
    combine: bool = False,
    accept: Sequence[str] = (),
    allow_unshared: bool = False,
) -> Comparison:
    """Compare each suite that both runs have, under its runner's name in `before`.

    With `combine`, `after` is a control run that stands in for part of `before`. `accept` names the changes
    that were made on purpose. Runs that share no task are an error or, with `allow_unshared`, not judged.
    """
    runners, pairs = {}, []
    gaps = list(_uncompared(before, after, is_control=combine))
    for name, old in before.runners.items():
        new = after.like(old)
        if new is None:
            continue
        found = _runner(old, new)
        if found is None:
            gaps += gate.unlike_work(old, new)
            continue
        combined = _combined(old, new, before.source.name, after.source.name) if combine else None
        regressions, own_gaps = _judge(old, new, found.details, accept)
        runners[name] = structs.replace(found, combined=combined, regressions=regressions)
        pairs.append((old, new))
        gaps += own_gaps
    if not runners and not allow_unshared:
        raise CannotProceed(f"{before.source.name} and {after.source.name} share no finished task.")
    # Unlike work explains the missing and new tasks, of which there can be hundreds.
    gaps.sort(key=lambda gap: gap.cause != "unlike")
    accepted = tuple(gap for gap in gaps if gate.is_accepted(gap, accept))
    not_judged = tuple(gap for gap in gaps if not gate.is_accepted(gap, accept))
    regression = any(found.regressions for found in runners.values())

    changes, files = factors.changes(pairs), factors.layer_files(pairs)
    warnings = list(_warnings(before, after, runners))
    if len(changes) > 1:
        named = ", ".join(change.factor for change in changes)
        warnings.insert(
            0, f"More than one thing changed ({named}), so the cause of any difference is unknown."
        )
    warnings += (f"--accept {pattern} names no change." for pattern in gate.unused(accept, accepted))
    return Comparison(
        verdict="regression" if regression else "not-judged" if not_judged or not runners else "held",
        headline=headline(runners, not_judged, sampled=not any(old.any_loss_regresses for old, _ in pairs)),
        labels=factors.labels(pairs, before.source, after.source),
        before=before.source,
        after=after.source,
        changes=changes,
        changed_layers=tuple(dict.fromkeys(file.layer for file in files)),
        layer_files=files,
        warnings=tuple(warnings),
        runners=runners,
        unjudged=tuple(dict.fromkeys(gap.runner for gap in not_judged)),
        not_judged=not_judged,
        accepted=accepted,
        regression=regression,
    )


def as_json(comparison: Comparison, before: Side) -> dict[str, object]:
    """Give what `--json` prints: each runner has every view's key for details, and a value under its own."""
    document = plain(comparison)
    for name, found in document["runners"].items():
        details = found.pop("details")
        for key in dict.fromkeys(view.details_key for view in view_types() if view.details_key):
            found[key] = details if key == before.runners[name].details_key else None
    return dict(document)
