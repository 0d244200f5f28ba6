"""Load each sealed checkpoint into this benchseal's own lesson, and evaluate it again on the pinned data."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from benchseal.evidence import Evidence
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.conditions import MnistEvidence
from benchseal.replay_outcome import Verdict
from benchseal_runners.mnist import data
from benchseal_runners.replaying import Replayer, ReplayUnit
from benchseal_runners.settings import Settings


def replayer(evidence: Evidence[Any, Any, Any], settings: Settings) -> Replayer:
    """A course's checkpoints are not in the bundle, and its commands are never run."""
    if evidence.plan.protocol != pins.NAME:
        return Replayer(tuple(evidence.units), partial(_declining, _COURSE), sandboxed=False)
    units = tuple(unit for unit, entry in evidence.units.items() if entry.result.weights_sha256)
    return Replayer(units, partial(_open, evidence, settings), sandboxed=False)


_COURSE = "a course's checkpoints are hashed but not sealed, and its commands are never run"


@contextmanager
def _declining(reason: str, _units: tuple[str, ...]) -> Iterator[ReplayUnit]:
    def decline(_unit: str) -> tuple[Verdict, str]:
        return "not-replayed", reason

    yield decline


@contextmanager
def _open(evidence: MnistEvidence, settings: Settings, units: tuple[str, ...]) -> Iterator[ReplayUnit]:
    files = data.read_files(evidence.plan.spec.dataset)
    if data.hashes(files) != evidence.plan.inputs:
        with _declining("it names other data than the pinned files", units) as decline:
            yield decline
        return
    from benchseal_runners.mnist.checkpoints import Examiner

    yield partial(Examiner(files, settings.mnist.device).examine, evidence)
