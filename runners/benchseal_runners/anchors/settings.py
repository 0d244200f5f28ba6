"""Regression anchors."""

from typing import Annotated

from benchseal_runners.api import RunnerKind
from benchseal_runners.settings.section import Section, about


class AnchorsSettings(Section, frozen=True):
    may_change = ("dir", "tasks", "include")

    dir: Annotated[str | None, about("A folder with one folder for each anchor task.")] = None
    tasks: Annotated[tuple[str, ...] | None, about("Only these tasks, by the names of their folders.")] = None
    repeats: Annotated[
        int, about("Tries for each task. A task passes only if all of them do.", ge=1, le=1000)
    ] = 1
    include: Annotated[
        tuple[str, ...], about("Globs of files that git ignores but a task needs, such as `node_modules`.")
    ] = ()


KIND = RunnerKind(
    AnchorsSettings,
    "benchseal_runners.anchors.runner:AnchorsRunner",
    extra="run",
    order=50,
    in_all=lambda settings: bool(settings.of(AnchorsSettings).dir),
    not_replayed="its tasks are the publisher's commands, which are never run",
)
