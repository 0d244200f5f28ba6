"""Diffusion: learn to remove noise of every strength, then turn pure noise into a digit step by step."""

from torch import Tensor

from benchseal.protocols.mnist.records import Budget
from benchseal_runners.mnist.lessons.denoiser import Denoiser, centred, noise_levels
from benchseal_runners.mnist.lessons.lesson import PIXELS, Digits, Generative, Measures, Noise


class Diffusion(Generative):
    sigmas: Tensor

    def __init__(self, budget: Budget) -> None:
        super().__init__(budget)
        self.steps = budget.steps or 1
        self.register_buffer("sigmas", noise_levels(0.5, 20, self.steps), persistent=False)
        self.denoiser = Denoiser()

    def _errors(self, batch: Digits, noise: Noise) -> tuple[Tensor, Tensor]:
        """The squared error of the guessed image, and that of the noise which this guess implies."""
        clean = centred(batch)
        sigma = self.sigmas[1 + noise.below(self.steps, len(batch))]
        guess = self.denoiser(clean + sigma * noise.normal(len(batch), PIXELS), sigma)
        error = (guess - clean).square().mean(1)
        return error, error / sigma.squeeze(1).square()

    def learn(self, batch: Digits, noise: Noise) -> Measures:
        # The noise's error alone would neglect the strong levels, at which a digit's shape is decided.
        image_mse, noise_mse = self._errors(batch, noise)
        self.descend(image_mse + noise_mse)
        return {"train_noise_mse": noise_mse}

    def evaluate(self, batch: Digits, noise: Noise) -> Measures:
        return {"val_noise_mse": self._errors(batch, noise)[1]}

    def draw(self, count: int, noise: Noise) -> Tensor:
        images = self.sigmas[-1] * noise.normal(count, PIXELS) - 1
        for level in range(self.steps, 0, -1):
            sigma, lower = self.sigmas[level], self.sigmas[level - 1]
            guess = self.denoiser(images, sigma.expand(count, 1))
            # A draw from the next level's distribution, given this image and the guess of the clean one.
            kept = (lower / sigma).square()
            images = guess.lerp(images, kept) + lower * (1 - kept).sqrt() * noise.normal(count, PIXELS)
        return (images + 1) / 2


LESSON = Diffusion
