"""The lessons that a repository defines: the built-in ones, or a course."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from benchseal.format.claims import Claim
from benchseal.format.records import digest, plain
from benchseal.protocols import course, family_of
from benchseal.protocols.course import CourseSpec, DataRoute
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.records import MnistSpec, PlannedLesson
from benchseal_runners.course.declaration import load_course
from benchseal_runners.course.gate.readmes import Unread, find_readmes
from benchseal_runners.mnist.sources import README, source_sha256

BUILT_IN = pins.V1
"""The name of the built-in lessons in generated files, under every version of their protocol."""


@dataclass(frozen=True)
class DefinedLesson:
    data: DataRoute
    seeds: tuple[int, ...]
    readmes: tuple[Path, ...]
    definition: PlannedLesson | course.CourseLesson
    """As the plan of a run holds it."""


@dataclass(frozen=True)
class Inventory:
    name: str
    protocol: str
    """The first version that can hold them, so that generated files stay fresh when a later one comes."""
    strongest: Claim
    """What a whole run that passes can earn."""
    root: Path
    lessons: Mapping[str, DefinedLesson]
    other_readmes: tuple[Path, ...] = ()
    """Those of no lesson."""
    unread: tuple[Unread, ...] = ()

    @property
    def family(self) -> str:
        return family_of(self.protocol)

    @property
    def snapshot(self) -> dict[str, str]:
        return {name: digest(plain(lesson.definition)) for name, lesson in self.lessons.items()}


def snapshot_of(spec: MnistSpec | CourseSpec) -> dict[str, str]:
    """For each lesson of a run, one hash of its source and its declaration."""
    return {name: digest(plain(definition)) for name, definition in spec.lessons.items()}


def load_inventory(course_file: str | None) -> Inventory:
    if not course_file:
        built_in: dict[str, DefinedLesson] = {
            name: DefinedLesson(
                "real", pins.SEEDS, (README,), PlannedLesson(source_sha256(name), rules.budget)
            )
            for name, rules in pins.LESSONS.items()
        }
        return Inventory(BUILT_IN, pins.V1, "real-data", Path(), built_in)
    found = load_course(course_file)
    lessons = {
        name: DefinedLesson(lesson.data, lesson.seeds, found.readmes[name], lesson)
        for name, lesson in found.lessons.items()
    }
    readmes, unread = find_readmes(found.root, found.skip_readmes)
    of_lessons = {os.path.relpath(path) for paths in found.readmes.values() for path in paths}
    return Inventory(
        found.name,
        course.oldest_protocol(found.lessons.values()),
        "executed",
        found.root,
        lessons,
        tuple(path for path in readmes if os.path.relpath(path) not in of_lessons),
        tuple(one for one in unread if one.file not in of_lessons),
    )
