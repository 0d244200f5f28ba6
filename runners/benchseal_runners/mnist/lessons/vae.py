"""A variational autoencoder: squeeze a digit into a noisy code, and learn to rebuild it from that."""

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from benchseal.protocols.mnist.records import Budget
from benchseal_runners.mnist.lessons.lesson import PIXELS, Digits, Generative, Measures, Noise

CODE = 10


class Vae(Generative):
    def __init__(self, budget: Budget) -> None:
        super().__init__(budget)
        self.encoder = nn.Sequential(nn.Linear(PIXELS, 256), nn.ReLU(), nn.Linear(256, 2 * CODE))
        self.decoder = nn.Sequential(
            nn.Linear(CODE, 128), nn.ReLU(), nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, PIXELS)
        )

    def _costs(self, batch: Digits, noise: Noise) -> tuple[Tensor, Tensor]:
        """In nats: the error of the rebuilt image, and how far its code strays from a standard normal."""
        pixels = batch.images.flatten(1)
        mean, log_variance = self.encoder(pixels).chunk(2, dim=1)
        code = mean + (log_variance / 2).exp() * noise.normal(len(batch), CODE)
        recon = binary_cross_entropy_with_logits(self.decoder(code), pixels, reduction="none").sum(1)
        return recon, (mean.square() + log_variance.exp() - log_variance - 1).sum(1) / 2

    def learn(self, batch: Digits, noise: Noise) -> Measures:
        recon, kl = self._costs(batch, noise)
        self.descend(loss := recon + kl)
        return {"train_loss": loss, "train_recon": recon, "train_kl": kl}

    def evaluate(self, batch: Digits, noise: Noise) -> Measures:
        recon, kl = self._costs(batch, noise)
        return {"val_loss": recon + kl}

    def draw(self, count: int, noise: Noise) -> Tensor:
        logits: Tensor = self.decoder(noise.normal(count, CODE))
        return logits.sigmoid()


LESSON = Vae
