"""AlexNet's plan at the size of a digit: five convolutions, overlapping pooling, and dropout."""

from torch import nn

from benchseal_runners.mnist.lessons.classifier import Classifier


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    """Batch normalisation stands where the original has local response normalisation."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


class AlexNet(Classifier):
    def layers(self) -> nn.Module:
        return nn.Sequential(
            _convolution(1, 16, size=5, stride=2),
            nn.MaxPool2d(3, 2, padding=1),
            _convolution(16, 32),
            nn.MaxPool2d(3, 2, padding=1),
            _convolution(32, 48),
            _convolution(48, 48),
            _convolution(48, 32),
            nn.MaxPool2d(3, 2, padding=1),
            nn.Flatten(),
            nn.Dropout(0.1),
            nn.Linear(32 * 2 * 2, 128),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Linear(128, 128),
            nn.ReLU(),
            nn.Linear(128, 10),
        )


LESSON = AlexNet
