"""The network of the diffusion and consistency lessons: from a noisy digit, it guesses the clean one."""

import torch
from torch import Tensor, nn

from benchseal_runners.mnist.lessons.lesson import PIXELS, Digits

WIDTH = 256
_FREQUENCIES = 8


def centred(batch: Digits) -> Tensor:
    """The pixels, from -1 to 1."""
    return 2 * batch.images.flatten(1) - 1


def noise_levels(lowest: float, highest: float, count: int) -> Tensor:
    """Standard deviations as a column: 0 for a clean image, then `count` that grow by a constant factor."""
    falling = highest * (lowest / highest) ** torch.linspace(0, 1, count)
    return torch.cat([torch.zeros(1), falling.flip(0)]).unsqueeze(1)


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.level = nn.Linear(2 * _FREQUENCIES, WIDTH)
        self.layers = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))

    def forward(self, hidden: Tensor, level: Tensor) -> Tensor:
        change: Tensor = self.layers(self.norm(hidden) * (1 + self.level(level)))
        return hidden + change


class Denoiser(nn.Module):
    frequencies: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("frequencies", torch.arange(1, _FREQUENCIES + 1) / 4, persistent=False)
        self.first = nn.Linear(PIXELS, WIDTH)
        self.blocks = nn.ModuleList(_Block() for _ in range(3))
        self.last = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, PIXELS))

    def forward(self, noisy: Tensor, sigma: Tensor) -> Tensor:
        """`sigma` is a column with the standard deviation of each image's noise."""
        variance = 1 + sigma.square()
        angles = variance.log() * self.frequencies
        level = torch.cat([angles.sin(), angles.cos()], dim=1)
        # Most pixels are paper, at -1. Moved to 0 and scaled, the input is alike at every level.
        hidden = self.first((noisy + 1) * variance.rsqrt())
        for block in self.blocks:
            hidden = block(hidden, level)
        ink: Tensor = self.last(hidden)
        # Starting from blank paper keeps the first steps from saturating pixels at the wrong end.
        return (ink - 1).tanh()
