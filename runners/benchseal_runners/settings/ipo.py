"""The IPO pipeline."""

from benchseal_runners.settings.section import Section


class IpoSettings(Section, frozen=True):
    pass


QUICK: dict[str, object] = {}
