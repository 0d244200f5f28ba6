"""The MNIST lessons."""

from benchseal_runners.settings.section import Section


class MnistSettings(Section, frozen=True):
    pass


QUICK: dict[str, object] = {}
