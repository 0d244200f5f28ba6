"""A generative adversarial network: one side draws digits, the other learns to tell them from real ones."""

from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from benchseal.protocols.mnist.records import Budget
from benchseal_runners.mnist.lessons.lesson import PIXELS, Digits, Generative, Measures, Noise

CODE = 32
DISCRIMINATOR, GENERATOR = 0, 1


class Gan(Generative):
    def __init__(self, budget: Budget) -> None:
        super().__init__(budget)
        self.generator = nn.Sequential(
            nn.Linear(CODE, 128, bias=False),
            nn.BatchNorm1d(128),
            nn.LeakyReLU(0.2),
            nn.Linear(128, 256, bias=False),
            nn.BatchNorm1d(256),
            nn.LeakyReLU(0.2),
            nn.Linear(256, PIXELS),
        )
        self.discriminator = nn.Sequential(
            nn.Linear(PIXELS, 256),
            nn.LeakyReLU(0.2),
            nn.Linear(256, 128),
            nn.LeakyReLU(0.2),
            nn.Linear(128, 1),
            nn.Flatten(0),
        )

    @cached_property
    def optimisers(self) -> tuple[torch.optim.Optimizer, ...]:
        # Less momentum than usual, since each side's target keeps moving.
        return tuple(
            torch.optim.Adam(side.parameters(), self.budget.learning_rate, betas=(0.5, 0.999))
            for side in (self.discriminator, self.generator)
        )

    def _realness(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.discriminator(2 * pixels - 1)
        return logits

    def _d_loss(self, batch: Digits, drawn: Tensor) -> Tensor:
        real, fake = self._realness(torch.cat([batch.images.flatten(1), drawn])).chunk(2)
        return softplus(-real) + softplus(fake)

    def learn(self, batch: Digits, noise: Noise) -> Measures:
        # Batch normalisation needs two images, even when the batch has one.
        drawn = self.draw(max(len(batch), 2), noise)[: len(batch)]
        self.descend(d_loss := self._d_loss(batch, drawn.detach()), DISCRIMINATOR)
        self.descend(g_loss := softplus(-self._realness(drawn)), GENERATOR)
        return {"d_loss": d_loss, "g_loss": g_loss}

    def evaluate(self, batch: Digits, noise: Noise) -> Measures:
        return {"eval_d_loss": self._d_loss(batch, self.draw(len(batch), noise))}

    def draw(self, count: int, noise: Noise) -> Tensor:
        ink: Tensor = self.generator(noise.normal(count, CODE))
        # Starting from blank paper spares the generator from first unlearning a grey background.
        return (ink - 3).sigmoid()


LESSON = Gan
