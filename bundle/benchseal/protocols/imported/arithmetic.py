"""Means and errors that come out bit for bit the same on every machine and Python version.

Only exactly rounded operations are used: `sum` changed in Python 3.12, and `math.exp` differs by C library.
"""

import decimal
import math
from collections.abc import Collection, Iterable


def total(values: Iterable[float]) -> float:
    try:
        return math.fsum(values)
    except (OverflowError, ValueError):
        return math.nan


def mean(values: Collection[float]) -> float:
    return total(values) / len(values)


def squares(values: Iterable[float]) -> float:
    return total(value * value for value in values)


def variance(values: Collection[float]) -> float:
    """The sample variance, which divides by n - 1. It is 0 for one value."""
    if len(values) < 2:
        return 0.0
    centre = mean(values)
    return squares(value - centre for value in values) / (len(values) - 1)


def deviation(values: Collection[float]) -> float:
    return math.sqrt(variance(values))


def standard_error(values: Collection[float]) -> float:
    return deviation(values) / math.sqrt(len(values))


def exp(value: float) -> float:
    return float(decimal.Context(prec=30, traps=[]).exp(decimal.Decimal.from_float(value)))


def pass_at(k: int, attempts: int, passes: int) -> float:
    """The unbiased estimate of the chance that one of k attempts passes. There must be at least k."""
    return 1 - math.comb(attempts - passes, k) / math.comb(attempts, k)
