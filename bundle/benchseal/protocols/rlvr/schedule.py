"""The units of a run, in the one order in which they are done. The plan fixes all rounds beforehand."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from benchseal.protocols.rlvr.records import (
    ARMS,
    Arm,
    Baselines,
    Evaluation,
    RlvrResult,
    RlvrSpec,
    Steps,
    WarmStart,
)

BASELINES = "baselines"
BASE = "base/evaluation"
WARM_START = "warm-start/training"
WARMED = "warm-start/evaluation"


@dataclass(frozen=True)
class Unit:
    id: str
    kind: type[RlvrResult]
    arm: Arm | None = None
    round: int = 0
    steps: range = range(0)
    """Counted from 1 in each round."""
    keeps_weights: bool = False
    """Whether it ends the warm start or a round."""
    after: "Unit | None" = None
    """The last earlier unit of its arm, or of the common start, that keeps weights."""
    last_evaluation: str | None = None


def _line(spec: RlvrSpec, arm: Arm, number: int, after: Unit | None, evaluated: str) -> Iterator[Unit]:
    """Yield one round of one arm: its steps, checkpoint by checkpoint, and its evaluation."""
    total, size = spec.training.steps, spec.training.checkpoint_steps
    for first in range(1, total + 1, size):
        last = min(first + size - 1, total)
        name = f"{arm}/round-{number}/steps-{first}-{last}"
        unit = Unit(name, Steps, arm, number, range(first, last + 1), last == total, after, evaluated)
        yield unit
    yield Unit(evaluation_id(arm, number), Evaluation, arm, number, after=unit)


def evaluation_id(arm: Arm, number: int) -> str:
    return f"{arm}/round-{number}/evaluation"


def start_id(spec: RlvrSpec) -> str:
    """Name the evaluation of the weights from which both arms start."""
    return WARMED if spec.training.warm_start_steps else BASE


def schedule(spec: RlvrSpec) -> Iterator[Unit]:
    """Yield every unit. The arms take turns, so that an unfinished run has both."""
    if not spec.test_time:
        yield Unit(BASELINES, Baselines)
    yield Unit(BASE, Evaluation)
    warm = None
    if spec.training.warm_start_steps:
        warm = Unit(WARM_START, WarmStart, keeps_weights=True, last_evaluation=BASE)
        yield warm
        yield Unit(WARMED, Evaluation, after=warm)
    reached = dict.fromkeys(ARMS, (warm, start_id(spec)))
    for number in range(1, spec.training.rounds + 1):
        for arm in ARMS:
            *steps, evaluation = _line(spec, arm, number, *reached[arm])
            yield from (*steps, evaluation)
            reached[arm] = (steps[-1], evaluation.id)


def has_trained(result: RlvrResult) -> bool:
    """Say whether a unit changed the weights. In test-time training, it may have had no task."""
    return bool(
        result.examples if isinstance(result, WarmStart) else isinstance(result, Steps) and result.steps
    )


def weights_source(unit: Unit, results: Mapping[str, RlvrResult]) -> str | None:
    """Name the unit whose weights this one evaluates or trains further; None for the base model."""
    source = unit.after
    while source and not has_trained(results[source.id]):
        source = source.after
    return source.id if source else None
