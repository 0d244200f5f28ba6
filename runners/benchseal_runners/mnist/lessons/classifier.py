"""What the three classifiers share: cross-entropy over ten scores."""

from abc import abstractmethod

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchseal.protocols.mnist.records import Budget
from benchseal_runners.mnist.lessons.lesson import Digits, Lesson, Measures, Noise

SCORES = "scores"
"""Among the measures of an evaluation: each image's ten scores, which are no metric."""

_MEAN, _DEVIATION = 0.1307, 0.3081


class Classifier(Lesson):
    def __init__(self, budget: Budget) -> None:
        super().__init__(budget)
        self.network = self.layers()
        # Convolution and pooling are vectorised over channels when those lie next to each other.
        for parameter in self.parameters():
            if parameter.dim() == 4:
                parameter.data = parameter.data.to(memory_format=torch.channels_last)

    @abstractmethod
    def layers(self) -> nn.Module: ...

    def _judge(self, batch: Digits) -> tuple[Tensor, Tensor, Tensor]:
        scores = self.network((batch.images - _MEAN) / _DEVIATION)
        return scores, cross_entropy(scores, batch.labels, reduction="none"), scores.argmax(1) == batch.labels

    def learn(self, batch: Digits, noise: Noise) -> Measures:
        _, loss, correct = self._judge(batch)
        self.descend(loss)
        return {"train_loss": loss, "train_acc": correct}

    def evaluate(self, batch: Digits, noise: Noise) -> Measures:
        scores, loss, correct = self._judge(batch)
        return {"eval_loss": loss, "eval_acc": correct, SCORES: scores}
