"""The reference self-check."""

from benchseal_runners.settings.section import Section


class SelfcheckSettings(Section, frozen=True):
    pass


QUICK: dict[str, object] = {}
