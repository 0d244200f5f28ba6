"""Write the gate's files, or compare them with what the source and a report give now."""

import os
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Literal

from benchseal.errors import BadEvidence
from benchseal.format.atomic import write_atomically
from benchseal.format.records import Record, decode, differences, encode, plain
from benchseal.protocols import family_of
from benchseal_runners.course.gate.attestation import Attested, RuntimeAttestation, changed_lessons
from benchseal_runners.course.gate.generated import lesson_evidence, profiles
from benchseal_runners.course.gate.inventory import Inventory
from benchseal_runners.course.gate.readmes import Unread
from benchseal_runners.course.gate.review import review
from benchseal_runners.course.gate.waivers import Waiver, read_waivers
from benchseal_runners.course.gate.wording import Mention
from benchseal_runners.host.user_files import read_text

EVIDENCE = "lesson-evidence.json"
PROFILES = "profiles.json"
ATTESTATION = "runtime-attestation.json"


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
    waivers = read_waivers(folder)
    reviewed = review(inventory, waivers)
    problems = [_wording(path, mention) for path, mention in reviewed.flagged]
    for path, cause in reviewed.unreadable.items():
        message = f"not read: {cause} Fix it, or add it to skip_readmes."
        problems.append(GateProblem("unread", _shown(path), 1, message))

    due: dict[str, object] = {
        EVIDENCE: lesson_evidence(inventory, reviewed.grades),
        PROFILES: profiles(inventory),
    }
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
        readmes=reviewed.read,
        unread=inventory.unread,
        waived=tuple(reviewed.waived),
        lapsed_waivers=tuple(waiver for waiver in waivers if waiver not in reviewed.waived),
    )


def _shown(path: Path) -> str:
    return os.path.relpath(path)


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
