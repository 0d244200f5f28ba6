"""Intervals at 95% and one test. They are computed for display, and never stored in a summary."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist, fmean, stdev

from benchseal.records import Record

ALPHA = 0.05
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)


class Interval(Record, frozen=True):
    low: float
    high: float

    def as_percent(self) -> str:
        """For a rate: `53.5-66.2%`."""
        return f"{100 * self.low:.1f}-{self.high:.1%}"

    def as_points(self) -> str:
        """For a difference of rates: `+0.77 to +10.29 points`."""
        return f"{100 * self.low:+z.2f} to {100 * self.high:+z.2f} points"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(passed: int, total: int) -> str:
    """Rounding never makes it 100% or 0%."""
    rate = passed / total
    return f"{min(max(rate, 0.001), 0.999) if 0 < passed < total else rate:.1%}"


def wilson(passed: int, total: int) -> Interval:
    """For one pass rate. With no tasks it is 0 to 1."""
    centre = (passed + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(passed * (total - passed) / max(total, 1) + _Z**2 / 4) / (total + _Z**2)
    return Interval(centre - half if passed else 0.0, centre + half if passed < total else 1.0)


def mcnemar(gained: int, lost: int) -> float:
    """The exact two-sided p of two runs over the same tasks. Fewer than six flips never reach 0.05."""
    flips = gained + lost
    ways, tail = 1, 0
    for count in range(min(gained, lost) + 1):
        tail += ways
        ways = ways * (flips - count) // (count + 1)
    return min(1.0, 2 * tail / (1 << flips))


def tango(gained: int, lost: int, total: int) -> Interval:
    """Tango's score interval for the change of a pass rate over the same `total` tasks, at least one."""

    def too_high(change: float, z: float) -> bool:
        linear = (2 * total - gained + lost) * change - gained - lost
        root = math.sqrt(max(0, linear**2 + 8 * total * lost * change * (1 - change)))
        variance = total * ((root - linear) / (2 * total) + change * (1 - change))
        return gained - lost - total * change < z * math.sqrt(max(0, variance))

    seen = (gained - lost) / total
    return Interval(
        _boundary(lambda change: too_high(change, _Z), -1, seen),
        _boundary(lambda change: too_high(change, -_Z), seen, 1),
    )


def clustered(groups: Sequence[Sequence[int]]) -> Interval | None:
    """For a mean over tasks that are alike within a group, such as one exercise in several languages.

    A task is 0 or 1 for a rate, and -1, 0 or 1 for a change. The error is cluster-robust, with Student's t.
    None if the groups do not vary, since the interval would then claim a certainty that is not there.
    """
    count, total = sum(map(len, groups)), sum(map(sum, groups))
    squares = sum((count * sum(group) - len(group) * total) ** 2 for group in groups)
    if not squares:
        return None
    half = _t(len(groups) - 1) * math.sqrt(squares * len(groups) / (len(groups) - 1)) / count**2
    return Interval(max(-1.0, total / count - half), min(1.0, total / count + half))


def seed_interval(values: Sequence[float]) -> Interval | None:
    """For the mean over seeds: with three it is 2.48 standard deviations either way. None for one seed."""
    if len(values) < 2 or not all(map(math.isfinite, values)):
        return None
    half = _t(len(values) - 1) * stdev(values) / math.sqrt(len(values))
    return Interval(fmean(values) - half, fmean(values) + half)


def _t(freedom: int) -> float:
    """Student's two-sided critical value, from the finite series for whole degrees of freedom."""

    def covers(angle: float) -> bool:
        odd = freedom % 2
        term, series = math.cos(angle) if odd else 1.0, 0.0
        for power in range(odd, freedom - 1, 2):
            series += term
            term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
        inside = 2 / math.pi * (angle + math.sin(angle) * series) if odd else math.sin(angle) * series
        return inside >= 1 - ALPHA

    return math.sqrt(freedom) * math.tan(_boundary(covers, 0, math.pi / 2))


def _boundary(beyond: Callable[[float], bool], low: float, high: float) -> float:
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if beyond(middle) else (middle, high)
    return (low + high) / 2
