"""The rule of `--fail-on-regression`: green only for what was compared and held.

It is a policy over `likeness` and `paired`. Whatever could hide a regression is a gap, and is not judged.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase

from benchseal.analysis.likeness import Gap
from benchseal.analysis.results import Result
from benchseal.analysis.scores import Paired
from benchseal.format.text import counted, some

LARGE_DROP = 0.1
"""A drop that is not significant passes only if its interval rules out this much: ten points of a pass rate,
or a tenth of a mean."""
SLACK = 0.01
"""A metric without a tolerance has held if its mean is worse by at most this share of its old value."""


def is_named(name: str, pattern: str) -> bool:
    """Say whether a pattern of `--accept` is this name, a glob of it, or a folder above it."""
    return name == pattern or name.startswith(f"{pattern.rstrip('/')}/") or fnmatchcase(name, pattern)


def is_accepted(gap: Gap, patterns: Collection[str]) -> bool:
    """Say whether the user accepted this change. Unfinished work is no change, and is never accepted."""
    return gap.cause != "unfinished" and any(is_named(gap.name, pattern) for pattern in patterns)


def unfinished(result: Result, side: str) -> Iterator[Gap]:
    """Name a run that stopped early, with the reason that it recorded. `side` is BEFORE or AFTER."""
    if result.unfinished:
        reason = f": {result.reason}" if result.reason else ""
        yield Gap(result.runner, result.runner, "unfinished", f"{side} stopped {result.unfinished}{reason}")


def passes(result: Result, task: str) -> bool:
    """Say whether a task passes all that the gate reads. If it is new, it then cannot have regressed."""
    gating = (score for score in result.scores if score.gate and score.is_verdict)
    verdicts = [score.values[task] == 1 for score in gating if task in score.values]
    return bool(verdicts) and all(verdicts)


def unshared(before: Result, after: Result, gaps: Sequence[Gap], *, is_control: bool) -> Iterator[Gap]:
    """Give those of two results' `gaps` that could hide a regression, and the like among their scores.

    The tasks that an unfinished run lacks are named once, as that. A control run lacks tasks by design.
    """
    for gap in gaps:
        if gap.cause == "missing" and (gap.name not in before.tasks or is_control or after.unfinished):
            continue
        if gap.cause == "new" and (
            gap.name not in after.tasks or before.unfinished or passes(after, gap.name)
        ):
            continue
        yield gap
    for code in {**before.lowered_by, **after.lowered_by}:
        was, now = (result.lowered_by.get(code, "the protocol's") for result in (before, after))
        if was != now and code not in before.terms:
            yield Gap(before.runner, code, "setting", f"was {was}, is {now}")
    for score in before.scores:
        tasks = [task for task in score.values if task in after.tasks] if score.gate else []
        other = after.by_key.get(score.key)
        lacking = [task for task in tasks if other is None or task not in other.values]
        if lacking and (other is None or score.is_part):
            yield Gap(before.runner, score.name, "missing", "AFTER has no finite value of it")
        else:
            yield from (Gap(before.runner, task, "missing", "AFTER has no result for it") for task in lacking)


def _from_to(pair: Paired) -> str:
    if pair.is_verdict:
        return f"from {pair.before.total:g} to {pair.after.total:g}"
    return f"from {pair.before.mean:.5g} to {pair.after.mean:.5g}"


def regression(pair: Paired) -> str | None:
    """Say how a score got worse by its own rule, if it did."""
    score, worse_by = pair.after, -pair.improvement(pair.change)
    moved = f"{score.name} {'rose' if score.lower_is_better else 'fell'}"
    if score.gate == "any-loss" and pair.lost:
        return f"lost {some(pair.lost)}"
    if score.gate == "significant-drop" and worse_by > 0 and pair.is_significant:
        return f"{moved} {_from_to(pair)}"
    if score.gate != "worse-mean":
        return None
    if score.tolerance is None:
        interval = pair.interval
        is_worse = interval and max(pair.improvement(interval.low), pair.improvement(interval.high)) < 0
        return f"{moved} {_from_to(pair)} over its seeds" if is_worse else None
    if worse_by > score.tolerance and not math.isclose(worse_by, score.tolerance):
        return f"{moved} {_from_to(pair)}, beyond its tolerance of {score.tolerance:g}"
    return None


def doubt(pair: Paired) -> str | None:
    """Say why a score has not clearly held, where it is no regression either."""
    rule, shared = pair.after.gate, len(pair.changes)
    if rule is None or not shared or regression(pair):
        return None
    if pair.is_verdict and not pair.before.total and not pair.after.total:
        return f"0 of {shared} in both runs, so none could be lost"
    went = f"went {_from_to(pair)}"
    if rule == "significant-drop" and pair.lost:
        if pair.interval is None:
            return f"{went} on a single task"
        worst = -min(pair.improvement(pair.interval.low), pair.improvement(pair.interval.high))
        if pair.is_verdict and worst > LARGE_DROP:
            return f"{went} of {shared}, which does not rule out a drop of {100 * worst:.0f} points"
        if not pair.is_verdict and worst > LARGE_DROP * abs(pair.before.mean):
            return f"{went}, which does not rule out that it is worse by {worst:.3g}"
    tolerance, slack = pair.after.tolerance, SLACK * abs(pair.before.mean)
    if rule == "no-direction" and abs(pair.change) > (slack if tolerance is None else tolerance):
        return f"{went}, and it has no direction"
    if rule == "worse-mean" and tolerance is None and -pair.improvement(pair.change) > slack:
        return f"{went} with {counted(shared, 'seed')}, and it has no tolerance"
    return None
