"""The 95% interval of a pass rate. It is computed for display, and never stored in a summary."""

import math
from statistics import NormalDist

from benchseal.format.records import Record

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)


class Interval(Record, frozen=True):
    low: float
    high: float

    def as_percent(self) -> str:
        """For a rate: `53.5-66.2%`."""
        return f"{100 * self.low:.1f}-{self.high:.1%}"

    def as_points(self) -> str:
        """For a difference of rates: `+0.77 to +10.29 points`."""
        return f"{100 * self.low:+z.2f} to {100 * self.high:+z.2f} points"


def wilson(passed: float, total: float) -> Interval:
    """Give Wilson's interval for one pass rate. With no tasks it is 0 to 1."""
    centre = (passed + Z**2 / 2) / (total + Z**2)
    half = Z * math.sqrt(passed * (total - passed) / max(total, 1) + Z**2 / 4) / (total + Z**2)
    return Interval(centre - half if passed else 0.0, centre + half if passed < total else 1.0)
