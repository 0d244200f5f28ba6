"""Regression anchors."""

from typing import Annotated

from benchseal_runners.settings.section import Section, about


class AnchorsSettings(Section, frozen=True):
    dir: Annotated[str | None, about("A folder with one folder for each anchor task.")] = None
