"""Draw a review's sample, and say exactly what it shows."""

import math
import random
from collections.abc import Sequence

CONFIDENCE_PERCENT = 95
AIMED_PERCENT = 15
"""The default sample is the smallest that, if it is all confirmed, shows at most so many to be false."""


def most_false(population: int, drawn: int, unconfirmed: int) -> int:
    """Give the upper confidence bound for how many of a population are false, from a uniform sample.

    It is the largest number under which so few unconfirmed ones, or fewer, have a chance over 5%.
    """

    def is_plausible(false: int) -> bool:
        samples = (
            math.comb(false, seen) * math.comb(population - false, drawn - seen)
            for seen in range(unconfirmed + 1)
        )
        return 100 * sum(samples) > (100 - CONFIDENCE_PERCENT) * math.comb(population, drawn)

    low, high = unconfirmed, population - (drawn - unconfirmed)
    while low < high:
        middle = (low + high + 1) // 2
        if is_plausible(middle):
            low = middle
        else:
            high = middle - 1
    return low


def default_size(population: int) -> int:
    aim = population * AIMED_PERCENT // 100
    return next(size for size in range(population + 1) if most_false(population, size, 0) <= aim)


def draw(units: Sequence[str], size: int | None, seed: str) -> tuple[str, ...]:
    """Draw uniformly, and keep the units' order."""
    size = default_size(len(units)) if size is None else min(size, len(units))
    chosen = set(random.Random(seed).sample(units, size))
    return tuple(unit for unit in units if unit in chosen)
