"""The run folder: its paths, and the records that all runners share.

run.json                            the format version, the runners planned and the run's name
processes/ID.json                   one for each process that worked on the run
RUNNER/plan.json                    the units, and all that can affect their results
RUNNER/inputs/NAME                  the small inputs that recomputation needs
RUNNER/journal.jsonl                sessions opened and closed, and units started
RUNNER/units/UNIT/record.json       one unit's result, beside its attachments
RUNNER/notes/NUMBER/record.json     what happened outside the units, such as a server's warm-up
RUNNER/summary.json                 derived from all of the above
"""

import re
from functools import lru_cache
from typing import Annotated, Generic, Literal, TypeVar

import msgspec

from benchseal.format.claims import Deviation
from benchseal.format.records import Count, Instant, Record, Sha256, sha256

FORMAT = 2
"""The version that is written. Version 2 lifts the closed list of runners, and adds a name."""

RUNNER_NAME = r"[a-z][a-z0-9_-]{0,39}"
RunnerName = Annotated[str, msgspec.Meta(pattern=f"^{RUNNER_NAME}$(?!\\n)")]
"""Also the name of the runner's folder."""

RunName = Annotated[str, msgspec.Meta(pattern=r"^(?=.*\S)[^\x00-\x1f\x7f-\x9f]+$(?!\n)", max_length=64)]
"""One line of text, which the publisher chooses. It need not be unique."""

RUN = "run.json"
PLAN = "plan.json"
JOURNAL = "journal.jsonl"
RECORD = "record.json"
SUMMARY = "summary.json"
WORK = ".work"
"""Locks and unfinished files. They are no part of the evidence, and are never sealed."""
ARTIFACTS = ".artifacts"
"""Ends the name of a folder, `RUNNER.artifacts`, for the user's own files. It is kept, but never sealed."""

FileName = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_][A-Za-z0-9._-]*$", max_length=120)]
ProcessId = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{16}$", max_length=16)]

SpecT = TypeVar("SpecT")
ResultT = TypeVar("ResultT")


class RunManifest(Record, frozen=True, omit_defaults=True):
    format: int
    created: Instant
    runners: Annotated[tuple[RunnerName, ...], msgspec.Meta(max_length=1000)]
    """In the order in which they run. A runner's claim may rest on an earlier one's records."""
    name: RunName | None = None

    def __post_init__(self) -> None:
        if self.name is not None and self.format == 1:
            raise ValueError("a run of format 1 has no name")


class Layer(Record, frozen=True):
    """One layer of the user's harness: their own files, by path."""

    sha256: Sha256
    files: dict[str, Sha256]


class Plan(Record, Generic[SpecT], frozen=True):
    """Written once, before the first unit. A run is resumed only under an equal plan."""

    protocol: str
    spec: SpecT
    units: tuple[str, ...]
    inputs: dict[str, Sha256]
    carried: dict[FileName, Sha256]
    """The inputs that lie in `inputs/`."""
    layers: dict[str, Layer]
    deviations: tuple[Deviation, ...]
    """Those that only the runner can see. The protocol derives the rest from the records."""


class Attachment(Record, frozen=True):
    """A file beside a record. No score rests on one, so a publisher may withhold it."""

    file: FileName
    sha256: Sha256
    size: Count


class Entry(Record, Generic[ResultT], frozen=True):
    """The record of one unit of work, or of one note."""

    id: str
    process: ProcessId
    started: Instant
    duration_ms: Count
    attachments: dict[str, Attachment]
    result: ResultT


class _Event(Record, frozen=True, tag_field="event", tag=str.lower):
    at: Instant
    process: ProcessId


class Opened(_Event, frozen=True):
    """A process began a session. `conditions` may differ between sessions: jobs, port, spending cap."""

    conditions: dict[str, str]


class Started(_Event, frozen=True):
    unit: str


class Carried(_Event, frozen=True):
    """A unit's record was taken from an earlier run, with its date and process."""

    unit: str


class Closed(_Event, frozen=True):
    """A session ended. A killed process leaves none of these."""

    outcome: Literal["finished", "stopped", "skipped"]
    reason: str | None = None


Event = Opened | Started | Carried | Closed


def process_id(data: bytes) -> str:
    return sha256(data)[:16]


def process_path(identifier: str) -> str:
    return f"processes/{identifier}.json"


@lru_cache(256)
def slug(text: str) -> str:
    """Make a name that is safe on every file system, and differs for any two texts."""
    readable = re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")[:60] or "x"
    return f"{readable}-{sha256(text.encode(errors='replace'))[:8]}"


def unit_folder(runner: str, unit: str) -> str:
    return f"{runner}/units/{slug(unit)}"


def note_folder(runner: str, note: str) -> str:
    return f"{runner}/notes/{note}"
