"""The settings that every runner of an Exercism corpus follows."""

from typing import Annotated

from benchseal_runners.settings import Settings
from benchseal_runners.settings.section import Section, about


class ExercismChoices(Section, frozen=True):
    """One runner's table extends this, and so chooses for all."""

    corpus: Annotated[
        str, about("`aider-polyglot` (pinned), `samples`, or a folder or git URL in Exercism's layout.")
    ] = "aider-polyglot"
    aider: Annotated[str, about("Aider, as a pip requirement, a wheel or a checkout.")] = "aider-chat==0.86.2"


def exercism_choices(settings: Settings) -> ExercismChoices:
    tables = (table for table in settings.runners.values() if isinstance(table, ExercismChoices))
    return next(tables, ExercismChoices())
