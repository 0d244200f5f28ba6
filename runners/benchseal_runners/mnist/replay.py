"""Load each sealed checkpoint into this benchseal's own lesson, and evaluate it again on the pinned data."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchseal.protocols.mnist.conditions import MnistEvidence
from benchseal_runners.api import Replayer, ReplayUnit, declining
from benchseal_runners.engine.links import with_link
from benchseal_runners.host.children import Children
from benchseal_runners.mnist import data
from benchseal_runners.mnist.retraining import retrain
from benchseal_runners.mnist.settings import MnistSettings
from benchseal_runners.settings import Settings
from benchseal_runners.training.device import chosen_device


def replayer(evidence: MnistEvidence, settings: Settings) -> Replayer:
    units = tuple(unit for unit, entry in evidence.units.items() if entry.result.weights_sha256)
    return Replayer(units, partial(_open, evidence, settings), sandboxed=False)


def retrainer(evidence: MnistEvidence, settings: Settings) -> Replayer:
    """Make a replayer that also trains each run again."""
    evaluating, chosen = replayer(evidence, settings), settings.of(MnistSettings)

    @contextmanager
    def opened(units: tuple[str, ...]) -> Iterator[ReplayUnit]:
        # Only the device that a run was trained on can give its weights again.
        device = "cpu" if evidence.plan.spec.device == "cpu" else chosen_device(chosen.device)
        with evaluating.open(units) as evaluate, Children() as children:
            train = partial(retrain, evidence, children=children, device=device, seconds=chosen.timeout)
            yield lambda unit: with_link(evaluate(unit), "training", partial(train, unit))

    return Replayer(evaluating.units, opened, sandboxed=False)


@contextmanager
def _open(evidence: MnistEvidence, settings: Settings, units: tuple[str, ...]) -> Iterator[ReplayUnit]:
    files = data.read_files(evidence.plan.spec.dataset)
    if data.hashes(files) != evidence.plan.inputs:
        with declining("it names other data than the pinned files") as decline:
            yield decline
        return
    from benchseal_runners.mnist.checkpoints import CheckpointEvaluator

    yield partial(CheckpointEvaluator(files, settings.of(MnistSettings).device).check, evidence)
