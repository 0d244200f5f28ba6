"""Load each sealed checkpoint into this benchseal's own lesson, and evaluate it again on the pinned data."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchseal.protocols.mnist.conditions import MnistEvidence
from benchseal_runners.api import Replayer, ReplayUnit, declining
from benchseal_runners.mnist import data
from benchseal_runners.mnist.settings import MnistSettings
from benchseal_runners.settings import Settings


def replayer(evidence: MnistEvidence, settings: Settings) -> Replayer:
    units = tuple(unit for unit, entry in evidence.units.items() if entry.result.weights_sha256)
    return Replayer(units, partial(_open, evidence, settings), sandboxed=False)


@contextmanager
def _open(evidence: MnistEvidence, settings: Settings, units: tuple[str, ...]) -> Iterator[ReplayUnit]:
    files = data.read_files(evidence.plan.spec.dataset)
    if data.hashes(files) != evidence.plan.inputs:
        with declining("it names other data than the pinned files") as decline:
            yield decline
        return
    from benchseal_runners.mnist.checkpoints import CheckpointEvaluator

    yield partial(CheckpointEvaluator(files, settings.of(MnistSettings).device).check, evidence)
