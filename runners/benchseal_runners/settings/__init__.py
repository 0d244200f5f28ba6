"""All settings, typed. `config/loading.py` fills them from a profile, a file and `--set`."""

from typing import Annotated, Literal, Self, TypeVar

import msgspec

from benchseal.format.run_folder import RunName
from benchseal_runners.settings.model import ModelSettings
from benchseal_runners.settings.section import Section, about

PROFILES = ("quick", "full")

SectionT = TypeVar("SectionT", bound=Section)
SandboxChoice = Literal["auto", "docker", "bubblewrap", "landlock", "none"]


class DaskSettings(Section, frozen=True):
    scheduler: Annotated[
        str | None, about("The address of a Dask scheduler, whose workers then run the tasks.")
    ] = None
    wait_seconds: Annotated[int, about("How long to wait while no worker can take a task.", ge=1)] = 600


class SweepSettings(Section, frozen=True):
    repeats: Annotated[
        int,
        about("Runs of each `[sweep.NAME]` table, which holds one configuration's changes.", ge=1, le=100),
    ] = 1


class Settings(Section, frozen=True):
    may_change = ("name", "sandbox", "jobs", "dask", "sweep", "layers", "runners")

    name: Annotated[
        RunName | None, about("The run's name in reports and on the site: one line of up to 64 characters.")
    ] = None
    sandbox: Annotated[
        SandboxChoice, about("Where code under test runs. Choose `none` only in a throwaway container.")
    ] = "auto"
    jobs: Annotated[
        Annotated[int, msgspec.Meta(ge=1, le=1024)] | None,
        about("Parallel tasks; the same as `--jobs`. By default each runner picks a number for the machine."),
    ] = None
    model: ModelSettings = ModelSettings()
    dask: DaskSettings = DaskSettings()
    sweep: SweepSettings = SweepSettings()
    layers: Annotated[
        dict[str, tuple[str, ...]], about("For each layer of your harness, the globs of its files.")
    ] = msgspec.field(default_factory=dict)
    runners: dict[str, Section] = msgspec.field(default_factory=dict)
    """Each runner's own table, by the runner's name."""

    def of(self, kind: type[SectionT]) -> SectionT:
        """Give the table of this type."""
        return next((table for table in self.runners.values() if type(table) is kind), kind())

    def named(self, name: str) -> Self:
        """Give these settings with another name for the run."""
        return msgspec.structs.replace(self, name=name)

    def replacing(self, name: str, table: Section) -> Self:
        """Give these settings with another table for one runner."""
        return msgspec.structs.replace(self, runners={**self.runners, name: table})
