"""Write the gate's files, or compare them with what the source and a report give now."""

import os
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Literal

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.records import Record, decode, differences, encode, plain
from benchseal.protocols import family_of
from benchseal_runners.course.gate.attestation import Attested, RuntimeAttestation, changed_lessons
from benchseal_runners.course.gate.generated import lesson_evidence, profiles
from benchseal_runners.course.gate.inventory import Inventory
from benchseal_runners.course.gate.readmes import Unread
from benchseal_runners.course.gate.waivers import Waiver, read_waivers, write_waivers
from benchseal_runners.course.gate.wording import Grade, Mention, grade, mentions, to_review
from benchseal_runners.host.atomic import write_atomically
from benchseal_runners.host.user_files import read_text

EVIDENCE = "lesson-evidence.json"
PROFILES = "profiles.json"
ATTESTATION = "runtime-attestation.json"
MAX_README_BYTES = 2**20


class GateProblem(Record, frozen=True):
    code: Literal["stale", "edited", "wording", "unread"]
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class GateReport(Record, frozen=True):
    name: str
    lessons: int
    written: tuple[str, ...]
    problems: tuple[GateProblem, ...]
    attestation: Literal["none", "edited", "historical", "current"]
    attested: Attested | None
    changed_lessons: tuple[str, ...]
    """Since the attested run."""
    readmes: int
    """How many were read."""
    unread: tuple[Unread, ...]
    waived: tuple[Waiver, ...]
    lapsed_waivers: tuple[Waiver, ...]
    """Those whose line is gone or has changed."""


def run_gate(
    inventory: Inventory, folder: Path, fresh: RuntimeAttestation | None, *, write: bool
) -> GateReport:
    """Write the gate's files, or check that they are current.

    `fresh` is what a report gives. Without one the attestation is only ever read.
    """
    paths = {*inventory.other_readmes, *(path for one in inventory.lessons.values() for path in one.readmes)}
    found, problems = {}, []
    for path in sorted(paths):
        try:
            found[path] = _mentions_in(path)
        except (CannotProceed, OSError) as error:
            if path not in inventory.other_readmes:
                raise
            cause = error.cause if isinstance(error, CannotProceed) else f"{error.strerror}."
            problems.append(
                GateProblem(
                    "unread", _shown(path), 1, f"not read: {cause} Fix it, or add it to skip_readmes."
                )
            )

    waivers = {(one.file, one.text): one for one in read_waivers(folder)}
    used = {}

    def review(readmes: Sequence[Path]) -> Grade:
        """Grade some READMEs together, and report their lines that need review."""
        open_lines = []
        for path in readmes:
            for mention in found[path]:
                key = (_from_root(path, inventory), mention.text)
                if key in waivers:
                    used[key] = waivers[key]
                else:
                    open_lines.append((path, mention))
        unwaived = [mention for _, mention in open_lines]
        blamed = set(to_review(unwaived))
        problems.extend(_wording(path, mention) for path, mention in open_lines if mention in blamed)
        has_waiver = len(unwaived) < sum(len(found[path]) for path in readmes)
        return "reviewed" if has_waiver and not blamed else grade(unwaived)

    grades = {name: review(lesson.readmes) for name, lesson in inventory.lessons.items()}
    for path in inventory.other_readmes:
        if path in found:
            review([path])

    due: dict[str, object] = {EVIDENCE: lesson_evidence(inventory, grades), PROFILES: profiles(inventory)}
    due |= {ATTESTATION: fresh} if fresh else {}
    for name, document in due.items():
        if write:
            write_atomically(folder / name, encode(document))
        else:
            problems += _differing(folder / name, document)

    attested = None
    path = folder / ATTESTATION
    if path.exists() and not any(one.code == "edited" for one in problems):
        attested, faults = _read_attestation(path, inventory)
        problems += faults
    changed = changed_lessons(attested.source_snapshot, inventory.snapshot) if attested else ()
    state: Literal["none", "edited", "historical", "current"]
    if attested:
        state = "historical" if changed else "current"
    elif path.exists():
        state = "edited"
    else:
        state = "none"
    return GateReport(
        name=inventory.name,
        lessons=len(inventory.lessons),
        written=tuple(_shown(folder / name) for name in due if write),
        problems=tuple(dict.fromkeys(problems)),
        attestation=state,
        attested=attested,
        changed_lessons=changed,
        readmes=len(found),
        unread=inventory.unread,
        waived=tuple(used.values()),
        lapsed_waivers=tuple(waiver for key, waiver in waivers.items() if key not in used),
    )


def waive(inventory: Inventory, folder: Path, places: Sequence[str], reason: str) -> None:
    """Put on record that the lines at these places, each `FILE:LINE`, were reviewed."""
    waivers = list(read_waivers(folder))
    for place in places:
        name, _, number = place.removesuffix(":").rpartition(":")
        if not (number.isdecimal() and Path(name).is_file()):
            raise CannotProceed(
                f"--waive {place} names no line of a file.", "Give FILE:LINE as the gate prints it."
            )
        texts = [one.text for one in _mentions_in(Path(name)) if one.line == int(number)]
        if not texts:
            raise CannotProceed(f"{place} needs no review.", "Give FILE:LINE as the gate prints it.")
        waivers.append(Waiver(_from_root(Path(name), inventory), texts[0], reason))
    write_waivers(folder, waivers)


def _from_root(path: Path, inventory: Inventory) -> str:
    return Path(os.path.relpath(path.parent.resolve() / path.name, inventory.root)).as_posix()


def _shown(path: Path) -> str:
    return os.path.relpath(path)


def _mentions_in(readme: Path) -> list[Mention]:
    if readme.stat().st_size > MAX_README_BYTES:
        raise CannotProceed(f"{readme} is larger than the limit of 1 MiB for a README.", "Split it.")
    return mentions(read_text(readme))


def _wording(readme: Path, mention: Mention) -> GateProblem:
    why = "a range beside offline results must say offline too" if mention.is_range else "needs review"
    return GateProblem("wording", _shown(readme), mention.line, f"{why}: {mention.text[:200]}")


def _differing(path: Path, document: object) -> Iterator[GateProblem]:
    """A formatter or a checkout may lay a file out anew, and that changes nothing."""
    is_attestation = path.name == ATTESTATION
    if not path.exists():
        yield GateProblem("stale", _shown(path), 1, "is missing; --write makes it")
        return
    text = read_text(path)
    try:
        if not any(differences(decode(text.encode(), object), plain(document))):
            return
    except BadEvidence:
        pass
    pairs = zip_longest(text.split("\n"), encode(document).decode().split("\n"), fillvalue="")
    line = next(number for number, (one, other) in enumerate(pairs, 1) if one != other)
    if is_attestation:
        yield GateProblem("edited", _shown(path), line, "is not what this report gives")
    else:
        yield GateProblem("stale", _shown(path), line, "is stale; --write makes it again")


def _read_attestation(path: Path, inventory: Inventory) -> tuple[Attested | None, list[GateProblem]]:
    text = read_text(path)
    try:
        stored = decode(text.encode(), RuntimeAttestation)
    except BadEvidence as error:
        line, fault = 1, f"was edited: it {error.cause}"
    else:
        attested = stored.attested
        if stored != RuntimeAttestation.of(attested):
            line, fault = (
                _line_of("attested_sha256", text),
                "was edited: this is not the hash of what it attests",
            )
        elif (attested.name, family_of(attested.protocol), attested.claim) != (
            inventory.name,
            inventory.family,
            inventory.strongest,
        ):
            line, fault = _line_of("name", text), f"attests no run that {inventory.name} can have"
        else:
            return attested, []
    return None, [
        GateProblem("edited", _shown(path), line, f"{fault}; restore it, or write it from a report")
    ]


def _line_of(key: str, text: str) -> int:
    return text.partition(f'"{key}"')[0].count("\n") + 1
