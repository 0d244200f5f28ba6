"""Whether a score that was measured again lies within a protocol's tolerance of the original."""

from dataclasses import dataclass
from typing import Literal

from benchseal.analysis.scores import Paired

Closeness = Literal["within", "outside", "too few to tell"]

ENOUGH_SEEDS = 3
ROUNDING = 1e-3
"""A change of less than this share of the tolerance is none, so that one seed shows it."""


@dataclass(frozen=True)
class Tolerance:
    amount: float
    """By how much the mean may move either way. With 0, no task may change."""
    is_relative: bool = False
    """Whether `amount` is a share of the original's mean."""

    def limit(self, pair: Paired) -> float:
        return self.amount * abs(pair.before.mean) if self.is_relative else self.amount


EXACT = Tolerance(0)


def closeness(pair: Paired, tolerance: Tolerance) -> Closeness:
    """Judge by the 95% interval of the change. Failing to find a difference is no evidence of closeness.

    Seeds are too few for a narrow interval, so there it is enough that each of three lies on the same side.
    """
    changes = list(pair.changes.values())
    if not changes:
        return "too few to tell"
    limit = tolerance.limit(pair)
    if not limit:
        return "outside" if any(changes) else "within"
    if pair.is_verdict and not (pair.before.total or pair.after.total):
        return "too few to tell"
    spans = [(pair.interval.low, pair.interval.high)] if pair.interval else []
    if not pair.is_verdict and (len(changes) >= ENOUGH_SEEDS or max(map(abs, changes)) <= limit * ROUNDING):
        spans.append((min(changes), max(changes)))
    if any(-limit <= low and high <= limit for low, high in spans):
        return "within"
    if any(high < -limit or limit < low for low, high in spans):
        return "outside"
    return "too few to tell"
