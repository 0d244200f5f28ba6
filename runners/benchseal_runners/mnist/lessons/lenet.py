"""LeNet-5, with ReLU and max pooling: two convolutions find strokes, three dense layers name the digit."""

from torch import nn

from benchseal_runners.mnist.lessons.classifier import Classifier


class LeNet(Classifier):
    def layers(self) -> nn.Module:
        # Pooling first gives the same values, and leaves ReLU a quarter of the work.
        return nn.Sequential(
            nn.Conv2d(1, 6, 5, padding=2),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Conv2d(6, 16, 5),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(16 * 5 * 5, 120),
            nn.ReLU(),
            nn.Linear(120, 84),
            nn.ReLU(),
            nn.Linear(84, 10),
        )


LESSON = LeNet
