"""What a lesson is: a model, one step of learning, and one step of evaluation."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from benchseal.protocols.mnist.records import Budget

PIXELS = 28 * 28

Measures = dict[str, Tensor]
"""For each metric, its value for each image. No step reads one, which would wait for the GPU."""


@dataclass(frozen=True)
class Digits:
    images: Tensor
    """N x 1 x 28 x 28, from 0 (paper) to 1 (ink)."""
    labels: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice) -> "Digits":
        return Digits(self.images[rows], self.labels[rows])

    def pick(self, rows: Tensor) -> "Digits":
        return Digits(self.images.index_select(0, rows), self.labels.index_select(0, rows))


@dataclass(frozen=True)
class Noise:
    """Random numbers on a device. With a generator they are drawn on the CPU, and so are alike everywhere."""

    device: torch.device
    generator: torch.Generator | None = None

    @property
    def _source(self) -> torch.device:
        return self.generator.device if self.generator else self.device

    def normal(self, *shape: int) -> Tensor:
        drawn = torch.randn(shape, generator=self.generator, device=self._source)
        return drawn.to(self.device, non_blocking=True)

    def below(self, limit: int, count: int) -> Tensor:
        drawn = torch.randint(limit, (count,), generator=self.generator, device=self._source)
        return drawn.to(self.device, non_blocking=True)


class Lesson(nn.Module, ABC):
    def __init__(self, budget: Budget) -> None:
        super().__init__()
        self.budget = budget

    @cached_property
    def optimisers(self) -> tuple[torch.optim.Optimizer, ...]:
        return (torch.optim.Adam(self.parameters(), self.budget.learning_rate),)

    def descend(self, loss: Tensor, which: int = 0) -> None:
        """One step down the mean of `loss`, which changes only one optimiser's parameters."""
        optimiser = self.optimisers[which]
        optimiser.zero_grad()
        torch.autograd.backward(loss.mean(), inputs=optimiser.param_groups[0]["params"])
        optimiser.step()

    @abstractmethod
    def learn(self, batch: Digits, noise: Noise) -> Measures: ...

    @abstractmethod
    def evaluate(self, batch: Digits, noise: Noise) -> Measures: ...


class Generative(Lesson):
    @abstractmethod
    def draw(self, count: int, noise: Noise) -> Tensor:
        """New digits, as `count` x 784 values from 0 to 1."""
