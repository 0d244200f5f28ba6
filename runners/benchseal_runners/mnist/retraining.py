"""Train a sealed run again with this benchseal's own lesson, and compare the weights or the metrics."""

import math
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.provenance import Machine
from benchseal.format.records import decode
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.conditions import MnistEvidence
from benchseal.protocols.mnist.records import CHECKPOINT, CONFIG, METRICS, Config, Device, Epoch, LessonRun
from benchseal.protocols.mnist.weights import weights_sha256
from benchseal_runners.host.children import Children
from benchseal_runners.host.provenance import this_machine
from benchseal_runners.mnist.train import option

ACCURACY_TOLERANCE = 0.02
"""Absolute."""
LOSS_TOLERANCE = 0.25
"""Relative. Rounding sends training down another path, much as another seed does."""
UNSTEADY = ("gan",)
"""Lessons whose losses differ by more than any useful tolerance between two honest runs."""


def retrain(evidence: MnistEvidence, unit: str, children: Children, device: Device, seconds: float) -> str:
    """Say in one line what agreed. Raises `BadEvidence` on a difference, and `CannotProceed` if unjudged.

    Of the bundle, only the lesson's name, the seed and the budget's numbers reach the command.
    """
    entry = evidence.units[unit]
    run, spec = entry.result, evidence.plan.spec
    if run.config is None or not run.epochs:
        raise CannotProceed("it recorded no training")
    budget = msgspec.structs.asdict(spec.lessons[run.lesson].budget)
    arguments = [run.lesson, "--dataset", spec.dataset, "--seed", str(run.seed), "--device", device]
    for name, value in budget.items():
        arguments += [] if value is None else [option(name), str(value)]
    with tempfile.TemporaryDirectory(prefix="benchseal-lesson-") as out:
        command = [sys.executable, "-P", "-m", pins.MODULE, *arguments, "--out", out]
        ended = children.run(command, timeout=seconds)
        if ended.exit_code is None:
            raise CannotProceed(f"training took over {seconds:.0f} s here; raise mnist.timeout")
        if ended.exit_code:
            raise CannotProceed(f"training failed here: {ended.log.strip()[-300:]}")
        config = decode(Path(out, CONFIG).read_bytes(), Config)
        last = decode(Path(out, METRICS).read_bytes().splitlines()[-1], Epoch)
        weights = weights_sha256(Path(out, CHECKPOINT).read_bytes())
    if config.data_sha256 != run.config.data_sha256:
        raise CannotProceed("it was trained on other data than the pinned files")
    if weights == run.weights_sha256:
        return "training gives the same weights, bit for bit"
    unlike = ", ".join(_differences(run.config, evidence.processes[entry.process].machine, config))
    if not unlike:
        raise BadEvidence("training with the same processor, torch and source gives other weights")
    return _compare_metrics(run, last, unlike)


def _differences(theirs: Config, machine: Machine, ours: Config) -> Iterator[str]:
    """Yield what keeps two honest runs from having the same weights."""
    here = this_machine()
    # Maths libraries choose their kernels by the processor's model, and not only by its instructions.
    # A virtual machine may name only the family, such as "AMD EPYC".
    is_known = machine.id == here.id or any(letter.isdigit() for letter in here.cpu)
    if not is_known or (machine.cpu, theirs.instruction_set) != (here.cpu, ours.instruction_set):
        yield "processor"
    pairs: dict[str, tuple[object, object]] = {
        "device": ((theirs.device, theirs.gpu), (ours.device, ours.gpu)),
        "torch": (theirs.torch, ours.torch),
        "source": (theirs.source_sha256, ours.source_sha256),
    }
    if theirs.precision:
        pairs["precision"] = (theirs.precision, ours.precision)
    if ours.device == "cuda":
        pairs["driver"] = ({gpu.driver for gpu in machine.gpus}, {gpu.driver for gpu in here.gpus})
    yield from (name for name, (there, at_hand) in pairs.items() if there != at_hand)


def _compare_metrics(run: LessonRun, found: Epoch, unlike: str) -> str:
    if run.lesson in UNSTEADY:
        raise CannotProceed(
            f"with another {unlike} the weights differ, and a GAN's losses cannot be compared"
        )
    for name, ours in found.metrics.items():
        theirs = run.epochs[-1].metrics.get(name)
        if theirs is None or ours is None:
            is_near = theirs is ours
        elif name.endswith("_acc"):
            is_near = abs(theirs - ours) <= ACCURACY_TOLERANCE
        else:
            is_near = math.isclose(theirs, ours, rel_tol=LOSS_TOLERANCE)
        if not is_near:
            raise BadEvidence(f"{name} is recorded as {theirs}, but training gives {ours} here")
    return f"training gives the same metrics, within the tolerances for another {unlike}"
