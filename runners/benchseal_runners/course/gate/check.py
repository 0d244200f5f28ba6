"""Write the gate's files, or compare them with what the source and a report give now."""

import os
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Literal

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.records import Record, decode, differences, encode, plain
from benchseal_runners.course.gate.attestation import Attested, RuntimeAttestation, changed_lessons
from benchseal_runners.course.gate.generated import lesson_evidence, profiles
from benchseal_runners.course.gate.inventory import Inventory
from benchseal_runners.course.gate.wording import Mention, grade, mentions, to_review
from benchseal_runners.host.atomic import write_atomically
from benchseal_runners.host.user_files import read_text

EVIDENCE = "lesson-evidence.json"
PROFILES = "profiles.json"
ATTESTATION = "runtime-attestation.json"
MAX_README_BYTES = 2**20


class GateProblem(Record, frozen=True):
    code: Literal["stale", "edited", "wording"]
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


def run_gate(
    inventory: Inventory, folder: Path, fresh: RuntimeAttestation | None, *, write: bool
) -> GateReport:
    """Write the gate's files, or check that they are current.

    `fresh` is what a report gives. Without one the attestation is only ever read.
    """
    paths = sorted({path for lesson in inventory.lessons.values() for path in lesson.readmes})
    found = {path: _mentions_in(path) for path in paths}
    grades, problems = {}, []
    for name, lesson in inventory.lessons.items():
        every = [mention for path in lesson.readmes for mention in found[path]]
        grades[name] = grade(every)
        blamed = set(to_review(every))
        problems += [_wording(path, one) for path in lesson.readmes for one in found[path] if one in blamed]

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
    )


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
        elif (attested.name, attested.protocol, attested.claim) != (
            inventory.name,
            inventory.protocol,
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
