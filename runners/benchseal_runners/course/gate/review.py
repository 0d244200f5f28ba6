"""Read the READMEs, set the waived lines aside, and grade what is left."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal_runners.course.gate.inventory import Inventory
from benchseal_runners.course.gate.waivers import Waiver
from benchseal_runners.course.gate.wording import Grade, Mention, grade, mentions, to_review
from benchseal_runners.host.user_files import read_text

MAX_README_BYTES = 2**20


@dataclass(frozen=True)
class Review:
    grades: Mapping[str, Grade]
    """By lesson."""
    flagged: Sequence[tuple[Path, Mention]]
    read: int
    unreadable: Mapping[Path, str]
    waived: Sequence[Waiver]


def review(inventory: Inventory, waivers: Iterable[Waiver]) -> Review:
    """Grade each lesson by its READMEs together, and each other README alone."""
    of_lessons = sorted({path for lesson in inventory.lessons.values() for path in lesson.readmes})
    found = {path: _mentions_in(path) for path in of_lessons}
    unreadable = {}
    for path in inventory.other_readmes:
        try:
            found[path] = _mentions_in(path)
        except CannotProceed as error:
            unreadable[path] = error.cause
        except OSError as error:
            unreadable[path] = f"{error.strerror}."

    by_line = {(waiver.file, waiver.text): waiver for waiver in waivers}
    waived, unwaived = [], {}
    for path, every in found.items():
        name = _from_root(path, inventory) if by_line else ""
        waived += [by_line[name, one.text] for one in every if (name, one.text) in by_line]
        unwaived[path] = [one for one in every if (name, one.text) not in by_line]

    grades: dict[str, Grade] = {}
    flagged = []
    for name, lesson in inventory.lessons.items():
        own = _flagged(lesson.readmes, unwaived)
        flagged += own
        if not own and any(unwaived[path] != found[path] for path in lesson.readmes):
            grades[name] = "reviewed"
        else:
            grades[name] = grade([one for path in lesson.readmes for one in unwaived[path]])
    for path in inventory.other_readmes:
        if path in found:
            flagged += _flagged([path], unwaived)
    return Review(grades, flagged, len(found), unreadable, list(dict.fromkeys(waived)))


def _flagged(readmes: Sequence[Path], found: Mapping[Path, list[Mention]]) -> list[tuple[Path, Mention]]:
    blamed = set(to_review([one for path in readmes for one in found[path]]))
    return [(path, one) for path in readmes for one in found[path] if one in blamed]


def waiver_for(place: str, reason: str, inventory: Inventory) -> Waiver:
    """Make the waiver of the line at `FILE:LINE`."""
    name, _, number = place.removesuffix(":").rpartition(":")
    next_step = "Give FILE:LINE as the gate prints it."
    if not (number.isdecimal() and Path(name).is_file()):
        raise CannotProceed(f"--waive {place} names no line of a file.", next_step)
    for mention in _mentions_in(Path(name)):
        if mention.line == int(number):
            return Waiver(_from_root(Path(name), inventory), mention.text, reason)
    raise CannotProceed(f"{place} needs no review.", next_step)


def _from_root(path: Path, inventory: Inventory) -> str:
    return Path(os.path.relpath(path.parent.resolve() / path.name, inventory.root)).as_posix()


def _mentions_in(readme: Path) -> list[Mention]:
    if readme.stat().st_size > MAX_README_BYTES:
        raise CannotProceed(f"{readme} is larger than the limit of 1 MiB for a README.", "Split it.")
    return mentions(read_text(readme))
