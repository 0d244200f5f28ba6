"""A course of the user's own training scripts."""

from typing import Annotated

from benchseal_runners.api import RunnerKind
from benchseal_runners.settings.section import Section, about
from benchseal_runners.training.choices import DeviceChoice, Seed


class CourseSettings(Section, frozen=True):
    may_change = ("dir", "lessons", "seeds", "device", "seal_source")

    dir: Annotated[str | None, about("A course.toml, or its folder.")] = None
    lessons: Annotated[
        tuple[str, ...] | None, about("Only these variants, or scripts by path, folder or glob.")
    ] = None
    seeds: Annotated[
        tuple[Seed, ...] | None, about("The training seeds. By default those that the course declares.")
    ] = None
    device: DeviceChoice = "auto"
    interpreter: Annotated[str | None, about("The Python that runs it, in place of the course's own.")] = None
    seal_source: Annotated[
        bool, about("Put the course's source into the bundle: what git tracks or does not ignore.")
    ] = False


KIND = RunnerKind(
    CourseSettings,
    "benchseal_runners.course.runner:CourseRunner",
    replayer="benchseal_runners.course.replay:replayer",
    extra="mnist",
    order=35,
    in_all=lambda settings: bool(settings.of(CourseSettings).dir),
)
