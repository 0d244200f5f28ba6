"""From a step's rewards to the values that TRL is given."""

from collections.abc import Sequence
from statistics import fmean, pstdev

from benchseal.protocols.rlvr.records import Algorithm

EPSILON = 1e-4
"""Added to a standard deviation, as TRL does."""


def training_values(
    algorithm: Algorithm, kinds: Sequence[str], groups: Sequence[Sequence[float]]
) -> list[float]:
    """Give one value for each rollout, from the rewards and the kind of task of each group.

    GRPO gets the rewards, which TRL standardises in each group. For REINFORCE++, each reward less its group's
    mean is divided by the standard deviation of those differences over the step's tasks of the same kind.
    """
    if algorithm == "grpo":
        return [reward for rewards in groups for reward in rewards]
    centred = [[reward - fmean(rewards) for reward in rewards] for rewards in groups]
    by_kind: dict[str, list[float]] = {}
    for kind, values in zip(kinds, centred, strict=True):
        by_kind.setdefault(kind, []).extend(values)
    scales = {kind: pstdev(values) + EPSILON for kind, values in by_kind.items()}
    return [value / scales[kind] for kind, values in zip(kinds, centred, strict=True) for value in values]
