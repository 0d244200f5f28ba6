"""What a training run records. A user's course shares the summary, so both are shown and compared alike."""

from typing import Annotated, Literal

import msgspec

from benchseal.format.claims import Summary
from benchseal.format.records import Count, Record, Sha256

LessonName = Literal["lenet", "mlp", "alexnet", "vae", "gan", "diffusion", "consistency"]
Dataset = Literal["mnist", "fake"]
Device = Literal["cpu", "cuda"]
Precision = Literal["full", "reduced"]
"""Of float32 products: all their bits, or fewer, as with TF32."""
Seed = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
Positive = Annotated[int, msgspec.Meta(ge=1, le=10**6)]
Metrics = dict[str, float | None]
"""None stands for a value that was not finite."""

CONFIG = "config.json"
METRICS = "metrics.jsonl"
LOG = "train.log"
CHECKPOINT = "checkpoint.safetensors"
ARTIFACTS = (CONFIG, METRICS, LOG, CHECKPOINT)
SAMPLES = "samples.png"


def unit_id(lesson: str, seed: int) -> str:
    return f"{lesson}/{seed}"


class Budget(Record, frozen=True):
    epochs: Positive
    batch_size: Positive
    learning_rate: Annotated[float, msgspec.Meta(gt=0)]
    steps: Annotated[int, msgspec.Meta(ge=1, le=1000)] | None = None
    """Noise levels, in the lessons that have them."""
    samples: Annotated[int, msgspec.Meta(ge=1, le=1024)] | None = None
    """Digits in the grid, in the lessons that draw one."""
    max_train_batches: Positive | None = None
    max_eval_batches: Positive | None = None


class PlannedLesson(Record, frozen=True):
    source_sha256: Sha256
    budget: Budget


class MnistSpec(Record, frozen=True):
    dataset: Dataset
    device: Device
    seeds: tuple[Seed, ...]
    lessons: dict[LessonName, PlannedLesson]
    overrides: dict[str, int | float]
    """The parts of the budget that the user set, even to the protocol's own value."""


class Config(Record, frozen=True, omit_defaults=True):
    """What the training process found and was told. It is also `config.json`."""

    lesson: LessonName
    seed: Seed
    dataset: Dataset
    data_sha256: dict[str, Sha256]
    source_sha256: Sha256
    budget: Budget
    device: Device
    gpu: str | None
    threads: Count
    instruction_set: str
    torch: str
    precision: Precision | None = None
    """From version 2: measured on the device, before training."""


class Epoch(Record, frozen=True):
    """One line of `metrics.jsonl`: the work that the training loop counted, and what it measured."""

    epoch: Count
    steps: Count
    samples: Count
    eval_samples: Count
    metrics: Metrics


class LessonRun(Record, frozen=True, omit_defaults=True):
    lesson: LessonName
    seed: Seed
    command: tuple[str, ...]
    exit_code: int | None
    """None if the time limit ended it."""
    config: Config | None
    epochs: tuple[Epoch, ...]
    predictions: Annotated[str, msgspec.Meta(pattern=r"^[0-9]*$")] | None
    """A classifier's digit for each test image. Accuracy rests on it, so it is no attachment."""
    weights_sha256: Sha256 | None
    peak_cuda_bytes: Count | None
    source_sha256: Sha256 | None = None
    """From version 2: the source that it ran, where that is not the plan's."""


Condition = Literal[
    "matrix", "passed", "overrides", "data", "budget", "metrics", "artifacts", "accuracy", "cuda-memory"
]


class UnmetCondition(Record, frozen=True):
    """A condition of the strongest claim that is not met, by one unit or by the run as a whole."""

    condition: Condition
    unit: str | None
    detail: str

    def __str__(self) -> str:
        return f"{self.unit}: {self.detail}" if self.unit else self.detail


class LessonResult(Record, frozen=True):
    lesson: str
    seed: Seed
    passed: bool
    metrics: Metrics
    """Those of the last epoch."""
    weights_sha256: Sha256 | None
    correct: Count | None
    """Of `tested` images, counted from the predictions and the labels."""
    tested: Count | None
    duration_ms: Count
    peak_cuda_bytes: Count | None


class MnistSummary(Summary, frozen=True):
    runs: Count = 0
    """Those planned; `results` has those that finished."""
    passed: Count = 0
    dataset: str | None = None
    device: Device | None = None
    results: tuple[LessonResult, ...] = ()
    lacks: tuple[UnmetCondition, ...] = ()
