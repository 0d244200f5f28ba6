"""The reference self-check. Its corpus is `polyglot.corpus`."""

from typing import Annotated

from benchseal_runners.api import RunnerKind
from benchseal_runners.settings.section import Section, about


class SelfcheckSettings(Section, frozen=True):
    may_change = ("languages", "tasks", "fresh")

    languages: Annotated[tuple[str, ...] | None, about("Only these languages.")] = None
    tasks: Annotated[tuple[str, ...] | None, about("Only these tasks, each as `language/name`.")] = None
    lint: Annotated[bool, about("Audit Aider's linter on the references. This installs Aider.")] = True
    fresh: Annotated[bool, about("Run the self-check even if an earlier passing one could be reused.")] = (
        False
    )


KIND = RunnerKind(
    SelfcheckSettings,
    "benchseal_runners.selfcheck.runner:SelfcheckRunner",
    replayer="benchseal_runners.selfcheck.replay:replayer",
    extra="run",
    order=10,
    quick={"languages": ["python", "cpp"]},
)
