"""A consistency model: learn one answer for a whole path of noise, then draw a digit in one step."""

import torch
from torch import Tensor

from benchseal.protocols.mnist.records import Budget
from benchseal_runners.mnist.lessons.denoiser import Denoiser, centred, noise_levels
from benchseal_runners.mnist.lessons.lesson import PIXELS, Digits, Generative, Measures, Noise


class Consistency(Generative):
    sigmas: Tensor

    def __init__(self, budget: Budget) -> None:
        super().__init__(budget)
        self.steps = budget.steps or 1
        self.register_buffer("sigmas", noise_levels(1, 20, self.steps), persistent=False)
        self.denoiser = Denoiser()

    def _disagreement(self, batch: Digits, noise: Noise) -> Tensor:
        """Between the answers at neighbouring levels of one noise."""
        clean, direction = centred(batch), noise.normal(len(batch), PIXELS)
        level = noise.below(self.steps, len(batch))
        lower, higher = self.sigmas[level], self.sigmas[level + 1]
        with torch.no_grad():
            # A clean image is its own answer, and a nearly clean one nearly so. Without this anchor,
            # one answer for every input would be perfectly consistent.
            denoised: Tensor = self.denoiser(clean + lower * direction, lower)
            target = denoised.lerp(clean, 1 / (1 + lower.square()))
        answer: Tensor = self.denoiser(clean + higher * direction, higher)
        return (answer - target).square().mean(1)

    def learn(self, batch: Digits, noise: Noise) -> Measures:
        mse = self._disagreement(batch, noise)
        # The square is least for the mean of all likely digits, a blur. Its root prefers one of them.
        self.descend((mse + 1e-6).sqrt())
        return {"train_consistency_mse": mse}

    def evaluate(self, batch: Digits, noise: Noise) -> Measures:
        return {"val_consistency_mse": self._disagreement(batch, noise)}

    def draw(self, count: int, noise: Noise) -> Tensor:
        sigma = self.sigmas[-1].expand(count, 1)
        images: Tensor = self.denoiser(sigma * noise.normal(count, PIXELS) - 1, sigma)
        return (images + 1) / 2


LESSON = Consistency
