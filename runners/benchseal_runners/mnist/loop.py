"""Train and evaluate any lesson. The data stays on the device, and values are read once an epoch."""

import math
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR, LRScheduler
from torchvision.datasets import MNIST
from torchvision.utils import make_grid

from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.records import Budget, Device, Epoch, LessonName, Metrics, Precision
from benchseal_runners.mnist.lessons.classifier import SCORES
from benchseal_runners.mnist.lessons.lesson import Digits, Generative, Lesson, Measures, Noise
from benchseal_runners.training.device import unusable


@dataclass(frozen=True)
class Evaluation:
    images: int
    metrics: Metrics
    scores: Tensor | None
    """A classifier's ten scores for each image, on the CPU."""


_ENVIRONMENT = {
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    # With these, cuBLAS, cuDNN and oneDNN can change the precision of float32 whatever torch asks for.
    "NVIDIA_TF32_OVERRIDE": "0",
    "CUBLAS_EMULATE_SINGLE_PRECISION": "0",
    "ONEDNN_DEFAULT_FPMATH_MODE": "STRICT",
}


def make_deterministic() -> None:
    """Make training repeatable, in full float32. To be called before CUDA starts."""
    os.environ.update(_ENVIRONMENT)
    torch.set_num_threads(pins.THREADS)
    torch.use_deterministic_algorithms(True)
    # No lesson reads memory before writing it, so it need not be filled first.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.backends.cudnn.benchmark = False
    # Convolutions have a default of their own, TF32, which keeps ten bits of each factor.
    for backend in (torch.backends, torch.backends.cudnn.conv):  # type: ignore[attr-defined]
        backend.fp32_precision = "ieee"  # type: ignore[union-attr]
    # TORCH_ALLOW_TF32_CUBLAS_OVERRIDE=1 turns TF32 on for matrix products, in two of torch's settings.
    # This resets both. `cuda.matmul.fp32_precision` resets one, and torch raises when it finds them unequal.
    torch.set_float32_matmul_precision("highest")
    # The optimiser's averages for pixels that are always blank decay to denormals, which are slow.
    torch.set_flush_denormal(True)


def measured_precision(device: torch.device) -> Precision:
    """Find out whether a matrix product and a convolution keep a bit that TF32 and bfloat16 round away."""
    bit = 2**-12
    images, ones = torch.full((8, 64, 16, 16), 1 + bit, device=device), partial(torch.ones, device=device)
    means = (images.view(-1, 256) @ ones(256, 256) / 256, torch.conv2d(images, ones(64, 64, 3, 3)) / 576)
    return "full" if all((mean - 1 - bit).abs().max() < bit / 2 for mean in means) else "reduced"


def open_device(name: Device) -> torch.device:
    device = torch.device(name)
    if name == "cuda":
        try:
            torch.ones(1, device=device).add(1).item()
        except (AssertionError, RuntimeError) as error:
            raise unusable(str(error).partition("\n")[0]) from None
        torch.cuda.reset_peak_memory_stats()
    return device


def new_lesson(name: LessonName, budget: Budget, seed: int, device: torch.device) -> Lesson:
    """The first weights are drawn on the CPU, so a seed gives the same ones on every device."""
    torch.manual_seed(seed)
    lesson: Lesson = import_module(f"benchseal_runners.mnist.lessons.{name}").LESSON(budget)
    return lesson.to(device)


def load_digits(files: Mapping[str, bytes], device: torch.device) -> tuple[Digits, Digits]:
    """The training and test sets. torchvision checks nothing, so it sees only the bytes that were hashed."""
    with tempfile.TemporaryDirectory(prefix="benchseal-mnist-") as root:
        raw = Path(root, "MNIST", "raw")
        raw.mkdir(parents=True)
        for name, data in files.items():
            (raw / name).write_bytes(data)
        sets = MNIST(root, train=True), MNIST(root, train=False)
    train, test = (Digits(one.data.to(device).unsqueeze(1) / 255, one.targets.to(device)) for one in sets)
    return train, test


def split(name: LessonName, train: Digits, test: Digits) -> tuple[Digits, Digits]:
    """What a lesson learns from, and what it is evaluated on."""
    kept = len(train) - len(train) // 10
    return (train[:kept], train[kept:]) if pins.LESSONS[name].holds_out else (train, test)


def _starts(images: int, size: int, most: int | None) -> range:
    return range(0, images, size)[:most]


def _joined(batches: Sequence[Measures]) -> Measures:
    return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}


def _means(measures: Measures) -> Metrics:
    means = {name: values.cpu().double().sum().item() / len(values) for name, values in measures.items()}
    return {name: mean if math.isfinite(mean) else None for name, mean in means.items()}


def _fixed_noise(lesson: Lesson) -> Noise:
    """The same for every seed and device, and apart from the numbers that training draws."""
    return Noise(next(lesson.parameters()).device, torch.Generator().manual_seed(0))


def learn_epoch(lesson: Lesson, data: Digits, schedules: Sequence[LRScheduler]) -> Iterator[Measures]:
    """One item for each step."""
    size, noise = lesson.budget.batch_size, Noise(data.images.device)
    order = torch.randperm(len(data)).to(noise.device, non_blocking=True)
    lesson.train()
    for start in _starts(len(data), size, lesson.budget.max_train_batches):
        measures = lesson.learn(data.pick(order[start : start + size]), noise)
        for schedule in schedules:
            schedule.step()
        yield {name: values.detach() for name, values in measures.items()}


def falling_rates(lesson: Lesson, data: Digits) -> list[LRScheduler]:
    """The learning rate falls in a straight line, and reaches zero when the budget is spent."""
    budget = lesson.budget
    total = budget.epochs * len(_starts(len(data), budget.batch_size, budget.max_train_batches))
    return [LambdaLR(optimiser, lambda step: 1 - step / total) for optimiser in lesson.optimisers]


@torch.no_grad()
def measure(lesson: Lesson, data: Digits) -> Measures:
    size, noise = lesson.budget.batch_size, _fixed_noise(lesson)
    lesson.eval()
    starts = _starts(len(data), size, lesson.budget.max_eval_batches)
    return _joined([lesson.evaluate(data[start : start + size], noise) for start in starts])


def evaluate(lesson: Lesson, data: Digits) -> Evaluation:
    measures = measure(lesson, data)
    scores = measures.pop(SCORES).cpu() if SCORES in measures else None
    return Evaluation(_count(measures), _means(measures), scores)


def _count(measures: Measures) -> int:
    return len(next(iter(measures.values())))


def train(lesson: Lesson, data: Digits, held_out: Digits) -> Iterator[tuple[Epoch, Evaluation]]:
    """Steps and images are counted from what was done, never copied from the budget."""
    schedules = falling_rates(lesson, data)
    for number in range(1, lesson.budget.epochs + 1):
        steps = list(learn_epoch(lesson, data, schedules))
        learned, found = _joined(steps), evaluate(lesson, held_out)
        yield Epoch(number, len(steps), _count(learned), found.images, _means(learned) | found.metrics), found


@torch.no_grad()
def draw(lesson: Generative) -> Tensor:
    lesson.eval()
    return lesson.draw(lesson.budget.samples or 1, _fixed_noise(lesson)).view(-1, 1, 28, 28)


def sample_grid(lesson: Generative) -> Image.Image:
    digits = draw(lesson).cpu().nan_to_num().clamp(0, 1)
    grid = make_grid(digits, nrow=math.ceil(math.sqrt(len(digits))))
    return Image.fromarray((255 * grid[0]).round().byte().numpy())
