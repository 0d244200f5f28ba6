"""A perceptron with one hidden layer, which knows nothing of where a pixel lies."""

from torch import nn

from benchseal_runners.mnist.lessons.classifier import Classifier
from benchseal_runners.mnist.lessons.lesson import PIXELS


class Mlp(Classifier):
    def layers(self) -> nn.Module:
        return nn.Sequential(nn.Flatten(), nn.Linear(PIXELS, 256), nn.ReLU(), nn.Linear(256, 10))


LESSON = Mlp
