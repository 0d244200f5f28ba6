"""One training epoch of the lessons' loop, against the stock torchvision DataLoader loop.

Both sides train the same layers with the same batch size and optimiser, on one CPU thread and real MNIST.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, transforms

from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.records import LessonName
from benchseal_runners.mnist import data, loop
from benchseal_runners.mnist.lessons.lesson import Digits

TARGETS: dict[LessonName, float] = {"mlp": 3.0, "lenet": 1.5}
CPU = torch.device("cpu")


def stock_epoch(name: LessonName, dataset: Subset) -> None:
    budget = pins.LESSONS[name].budget
    network = loop.new_lesson(name, budget, 41, CPU).layers()
    optimiser = torch.optim.Adam(network.parameters(), budget.learning_rate)
    for images, labels in DataLoader(dataset, budget.batch_size, shuffle=True):
        optimiser.zero_grad()
        cross_entropy(network(images), labels).backward()
        optimiser.step()


def our_epoch(name: LessonName, digits: Digits) -> None:
    lesson = loop.new_lesson(name, pins.LESSONS[name].budget, 41, CPU)
    list(loop.learn_epoch(lesson, digits, loop.falling_rates(lesson, digits)))


def seconds(work: Callable[[], None]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=60_000, help="in an epoch")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    files = data.read_files("mnist")
    loop.make_deterministic()
    digits = loop.load_digits(files, CPU)[0][: options.images]
    with tempfile.TemporaryDirectory() as root:
        (raw := Path(root, "MNIST", "raw")).mkdir(parents=True)
        for name, content in files.items():
            (raw / name).write_bytes(content)
        prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.1307,), (0.3081,))])
        dataset = Subset(datasets.MNIST(root, transform=prepare), range(len(digits)))

    print(f"CPU seconds for an epoch of {len(digits):,} images; the median of {options.repeats}")
    print(f"{'lesson':<8}{'DataLoader':>12}{'benchseal':>12}{'ratio':>8}{'target':>8}")
    missed = False
    for lesson, target in TARGETS.items():
        our_epoch(lesson, digits[:256])
        sides = partial(stock_epoch, lesson, dataset), partial(our_epoch, lesson, digits)
        rounds = [[seconds(side) for side in sides] for _ in range(options.repeats)]
        stock, ours = map(statistics.median, zip(*rounds, strict=True))
        print(f"{lesson:<8}{stock:>12.2f}{ours:>12.2f}{stock / ours:>7.1f}x{target:>7.1f}x")
        missed |= stock / ours < target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
