"""Whether a stranger's checkpoint gives the predictions, losses and samples that its record states."""

import io
import math
from collections.abc import Iterator, Mapping

import torch
from PIL import Image, ImageChops
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor

from benchseal.format.replay import ReplayVerdict
from benchseal.protocols.mnist.conditions import MnistEvidence
from benchseal.protocols.mnist.records import CHECKPOINT, SAMPLES, Epoch
from benchseal_runners.mnist import loop
from benchseal_runners.mnist.lessons.lesson import Generative
from benchseal_runners.training.device import chosen_device
from benchseal_runners.training.faults import refuse_cuda_fault

SCORE_TOLERANCE = 1e-3
"""Devices round differently, so a digit whose score is this near the best counts as predicted."""
LOSS_TOLERANCE = 1e-3
"""Relative."""
GREY_TOLERANCE = 2
"""Of 255, for every pixel."""


class CheckpointEvaluator:
    """Loads a bundle's checkpoints, evaluates them again, and compares with the records."""

    def __init__(self, files: Mapping[str, bytes], wanted_device: str) -> None:
        loop.make_deterministic()
        self.device = loop.open_device(chosen_device(wanted_device))
        self.digits = loop.load_digits(files, self.device)

    def check(self, evidence: MnistEvidence, unit: str) -> tuple[ReplayVerdict, str]:
        try:
            return self._check(evidence, unit)
        except Exception as error:
            refuse_cuda_fault(unit, error)
            raise

    def _check(self, evidence: MnistEvidence, unit: str) -> tuple[ReplayVerdict, str]:
        entry = evidence.units[unit]
        run = entry.result
        if (checkpoint := evidence.attachment(entry, CHECKPOINT)) is None:
            return "not-replayed", "its checkpoint is withheld"
        if not run.epochs:
            return "not-replayed", "it recorded no evaluation"
        budget = evidence.plan.spec.lessons[run.lesson].budget
        # On the CPU, because torch words a CUDA fault during loading as a checkpoint that does not fit.
        lesson = loop.new_lesson(run.lesson, budget, run.seed, torch.device("cpu"))
        try:
            lesson.load_state_dict(load(checkpoint))
        except (SafetensorError, RuntimeError, KeyError, ValueError):
            return "disagreed", f"its checkpoint does not hold the weights of the protocol's {run.lesson}"
        lesson.to(self.device)

        found = loop.evaluate(lesson, loop.split(run.lesson, *self.digits)[1])
        faults, checked = list(_loss_faults(run.epochs[-1], found)), ["loss"]
        if found.scores is not None:
            faults += _prediction_faults(run.predictions or "", found.scores)
            checked.append(f"{found.images:,} predictions")
        if isinstance(lesson, Generative) and (picture := evidence.attachment(entry, SAMPLES)) is not None:
            faults += _sample_faults(picture, loop.sample_grid(lesson))
            checked.append("samples")
        if faults:
            return "disagreed", "; ".join(faults)
        return "agreed", f"on {self.device}, its checkpoint gives the recorded {' and '.join(checked)}"


def _loss_faults(stated: Epoch, found: loop.Evaluation) -> Iterator[str]:
    if stated.eval_samples != found.images:
        yield f"it states an evaluation on {stated.eval_samples:,} images, not {found.images:,}"
    # Accuracy follows from the predictions, which have their own tolerance.
    for name in found.metrics.keys() - {"eval_acc"}:
        theirs, ours = stated.metrics.get(name), found.metrics[name]
        if theirs is None or ours is None:
            is_same = theirs is ours
        else:
            is_same = math.isclose(theirs, ours, rel_tol=LOSS_TOLERANCE, abs_tol=1e-7)
        if not is_same:
            yield f"{name} is recorded as {theirs}, but is {ours} here"


def _prediction_faults(predictions: str, scores: Tensor) -> Iterator[str]:
    if len(predictions) != len(scores):
        yield f"it holds {len(predictions):,} predictions, not {len(scores):,}"
        return
    stated = torch.tensor([int(digit) for digit in predictions])
    gap = scores.amax(1) - scores[torch.arange(len(scores)), stated]
    # Scores that are not numbers are near nothing, so only the same choice passes.
    explained = (stated == scores.argmax(1)) | (gap <= SCORE_TOLERANCE)
    if wrong := int((~explained).sum()):
        yield f"{wrong:,} of its {len(scores):,} predictions are not its checkpoint's"


def _sample_faults(picture: bytes, ours: Image.Image) -> Iterator[str]:
    try:
        theirs = Image.open(io.BytesIO(picture), formats=["PNG"])
        # The size is in the header, so a huge picture is never unpacked.
        is_alike = (theirs.size, theirs.mode, theirs.n_frames) == (ours.size, ours.mode, 1)  # type: ignore[attr-defined]
        is_alike = is_alike and max(ImageChops.difference(theirs, ours).tobytes()) <= GREY_TOLERANCE
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        is_alike = False
    if not is_alike:
        yield f"its {SAMPLES} is not what its checkpoint draws"
