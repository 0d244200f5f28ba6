"""Tests and 95% intervals for the difference between two runs."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import fmean

from benchseal.protocols.shared.rates import ALPHA, Interval, Z, wilson

FEWEST_FLIPS = 6
"""With fewer, no difference between two runs is significant."""


@lru_cache(4096)
def mcnemar(gained: int, lost: int) -> float:
    """Give McNemar's exact two-sided p for two runs of the same tasks.

    Fewer than six flips never reach 0.05.
    """
    flips = gained + lost
    ways, tail = 1, 0
    for count in range(min(gained, lost) + 1):
        tail += ways
        ways = ways * (flips - count) // (count + 1)
    return min(1.0, 2 * tail / (1 << flips))


def tango(gained: int, lost: int, total: int) -> Interval:
    """Give Tango's score interval for the change of a pass rate over the same `total` > 0 tasks."""

    def too_high(change: float, z: float) -> bool:
        linear = (2 * total - gained + lost) * change - gained - lost
        root = math.sqrt(max(0, linear**2 + 8 * total * lost * change * (1 - change)))
        variance = total * ((root - linear) / (2 * total) + change * (1 - change))
        return gained - lost - total * change < z * math.sqrt(max(0, variance))

    seen = (gained - lost) / total
    return Interval(
        _boundary(lambda change: too_high(change, Z), -1, seen),
        _boundary(lambda change: too_high(change, -Z), seen, 1),
    )


def clustered(groups: Sequence[Sequence[float]]) -> Interval | None:
    """Give a cluster-robust interval for a mean over groups of similar tasks, with Student's t.

    A group is, for example, one exercise in several languages. A task's value is a change, from -1
    to 1. None if the groups do not vary, since the interval would then claim false certainty.
    """
    count, total = sum(map(len, groups)), sum(map(sum, groups))
    squares = sum((count * sum(group) - len(group) * total) ** 2 for group in groups)
    if squares < 1e-12:
        return None
    half = _t(len(groups) - 1) * math.sqrt(squares * len(groups) / (len(groups) - 1)) / count**2
    return Interval(max(-1.0, total / count - half), min(1.0, total / count + half))


def rate_interval(rates: Sequence[float], repeats: int) -> Interval:
    """Give Wilson's interval for a pass rate, from each task's share of passes over some repeats.

    The spread of those shares holds the variance between tasks and that of sampling. It gives the number of
    independent verdicts that they are worth: from the tasks, if repeats always agree, up to all the samples.
    """
    mean = fmean(rates)
    variance = fmean((rate - mean) ** 2 for rate in rates)
    worth = 1.0
    if repeats > 1 and 0 < mean < 1:
        worth = max(1.0, mean * (1 - mean) / max(variance, mean * (1 - mean) / repeats))
    return wilson(math.fsum(rates) * worth, len(rates) * worth)


def mean_interval(values: Sequence[float]) -> Interval | None:
    """Give Student's interval for a mean: with three values, 2.48 standard deviations either way."""
    if len(values) < 2 or not all(map(math.isfinite, values)):
        return None
    half = _t(len(values) - 1) * _deviation(values) / math.sqrt(len(values))
    return Interval(fmean(values) - half, fmean(values) + half)


def paired_t(changes: Sequence[float]) -> float:
    """Give the two-sided p of Student's paired test, for scores that are numbers and not verdicts.

    Changes that are all equal have no spread to test against, so they get the sign test.
    """
    if len(set(changes)) < 2:
        return mcnemar(sum(change > 0 for change in changes), sum(change < 0 for change in changes))
    count = len(changes)
    angle = math.atan2(abs(fmean(changes)) * math.sqrt(count), _deviation(changes) * math.sqrt(count - 1))
    return max(0.0, 1 - _t_inside(angle, count - 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values, so that the chance of any false finding among them all stays at the level."""
    adjusted = [1.0] * len(p_values)
    floor = 0.0
    for done, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = max(floor, min(1.0, (len(p_values) - done) * p_values[index]))
        adjusted[index] = floor
    return adjusted


def _deviation(values: Sequence[float]) -> float:
    """The sample's standard deviation. `stdev` works in fractions, which is too slow for many pairs."""
    return math.dist(values, [fmean(values)] * len(values)) / math.sqrt(len(values) - 1)


def _t_inside(angle: float, freedom: int) -> float:
    """The chance that |t| is below sqrt(freedom) * tan(angle), from the finite series for whole freedom."""
    odd = freedom % 2
    term, series = math.cos(angle) if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * series) if odd else math.sin(angle) * series


@lru_cache(256)
def _t(freedom: int) -> float:
    """Student's two-sided critical value."""
    angle = _boundary(lambda angle: _t_inside(angle, freedom) >= 1 - ALPHA, 0, math.pi / 2)
    return math.sqrt(freedom) * math.tan(angle)


def _boundary(beyond: Callable[[float], bool], low: float, high: float) -> float:
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if beyond(middle) else (middle, high)
    return (low + high) / 2
