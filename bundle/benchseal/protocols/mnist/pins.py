"""The lessons, budgets, seeds and data of every version of `mnist-real`."""

from dataclasses import dataclass

from benchseal.protocols.mnist.records import Budget, Dataset, LessonName

V1 = "mnist-real-v1"
NAME = "mnist-real-v2"
SEEDS = (41, 42, 43)
THREADS = 1
"""Sums are split by thread, so another number gives other weights."""

TRAIN_IMAGES = "train-images-idx3-ubyte"
TRAIN_LABELS = "train-labels-idx1-ubyte"
TEST_IMAGES = "t10k-images-idx3-ubyte"
TEST_LABELS = "t10k-labels-idx1-ubyte"
MNIST_SHA256 = {
    TRAIN_IMAGES: "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    TRAIN_LABELS: "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    TEST_IMAGES: "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    TEST_LABELS: "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
}
LABELS_HEADER = 8
SIZES: dict[Dataset, tuple[int, int]] = {"mnist": (60_000, 10_000), "fake": (3_000, 500)}
"""Training and test images."""

MODULE = "benchseal_runners.mnist.train"
FREE_OPTIONS = ("--dataset", "--seed", "--device", "--out")
"""All that a command may set without changing the work."""


@dataclass(frozen=True)
class Rules:
    budget: Budget
    metrics: tuple[str, ...]
    floor_percent: int | None = None
    """The test accuracy that a classifier must exceed. The other lessons draw samples."""
    holds_out: bool = False
    """Whether it is evaluated on the last tenth of the training set, and not on the test set."""

    @property
    def classifies(self) -> bool:
        return self.floor_percent is not None

    def sizes(self, dataset: Dataset) -> tuple[int, int]:
        """The images on which it trains, and those on which it is evaluated."""
        train, test = SIZES[dataset]
        return (train - train // 10, train // 10) if self.holds_out else (train, test)


_CLASSIFIER = ("train_loss", "train_acc", "eval_loss", "eval_acc")
LESSONS: dict[LessonName, Rules] = {
    "lenet": Rules(Budget(1, 64, 0.003), _CLASSIFIER, floor_percent=95),
    "mlp": Rules(Budget(1, 128, 0.003), _CLASSIFIER, floor_percent=93),
    "alexnet": Rules(Budget(1, 128, 0.003), _CLASSIFIER, floor_percent=95),
    "vae": Rules(
        Budget(5, 128, 0.002, samples=64),
        ("train_loss", "train_recon", "train_kl", "val_loss"),
        holds_out=True,
    ),
    "gan": Rules(Budget(10, 128, 0.001, samples=64), ("d_loss", "g_loss", "eval_d_loss")),
    "diffusion": Rules(
        Budget(5, 128, 0.002, steps=20, samples=64), ("train_noise_mse", "val_noise_mse"), holds_out=True
    ),
    "consistency": Rules(
        Budget(5, 128, 0.002, steps=20, samples=64),
        ("train_consistency_mse", "val_consistency_mse"),
        holds_out=True,
    ),
}
