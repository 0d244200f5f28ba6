"""One runner's raw records, and the protocol that turns them into a summary and a claim."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypedDict, TypeVar

from benchseal.format.claims import Claim, Deviation, Status, Summary
from benchseal.format.files import Files
from benchseal.format.provenance import Machine, Process
from benchseal.format.records import Problem
from benchseal.format.run_folder import (
    PLAN,
    RECORD,
    Carried,
    Closed,
    Entry,
    Event,
    Opened,
    Plan,
    ResultT,
    RunnerName,
    SpecT,
    Started,
    note_folder,
    unit_folder,
)
from benchseal.format.text import day

NoteT = TypeVar("NoteT")
SummaryT = TypeVar("SummaryT", bound=Summary)


@dataclass(frozen=True)
class Evidence(Generic[SpecT, ResultT, NoteT]):
    """All that a runner recorded, parsed and typed, with every attachment's hash checked."""

    runner: RunnerName
    plan: Plan[SpecT]
    units: Mapping[str, Entry[ResultT]]
    """The finished units, in the plan's order."""
    notes: tuple[Entry[NoteT], ...]
    journal: tuple[Event, ...]
    inputs: Mapping[str, bytes]
    """The inputs that the run carries."""
    processes: Mapping[str, Process]
    earlier: Mapping[RunnerName, "Evidence[Any, Any, Any]"]
    """The runners that come before this one in the same run."""
    files: Files

    @property
    def finished(self) -> bool:
        return len(self.units) == len(self.plan.units)

    @property
    def planned(self) -> int:
        """How many units there are when all is done."""
        return len(self.plan.units)

    @property
    def machines(self) -> list[Machine]:
        used = (self.processes[unit.process].machine for unit in self.units.values())
        return list({machine.id: machine for machine in used}.values())

    def folder(self, entry: Entry[Any]) -> str:
        is_unit = self.units.get(entry.id) is entry
        return (unit_folder if is_unit else note_folder)(self.runner, entry.id)

    def record_path(self, entry: Entry[Any]) -> str:
        return f"{self.folder(entry)}/{RECORD}"

    def attachment_path(self, entry: Entry[Any], name: str) -> str:
        return f"{self.folder(entry)}/{entry.attachments[name].file}"

    def attachment(self, entry: Entry[Any], name: str) -> bytes | None:
        """Read an attachment; None if there is none or it is withheld. No summary may depend on it."""
        if name not in entry.attachments:
            return None
        path = self.attachment_path(entry, name)
        return self.files.read(path) if path in self.files.names else None

    def contradiction(self, message: str, entry: Entry[Any] | None = None) -> Problem:
        """Make a problem that points to one record or, without one, to the plan."""
        place = self.record_path(entry) if entry else f"{self.runner}/{PLAN}"
        return Problem("contradiction", place, message)


AnyEvidence = Evidence[Any, Any, Any]


class Original(NamedTuple):
    """A file in another program's format, which lies in the runner's folder `originals`."""

    sha256: str
    is_needed: bool
    """Whether a score rests on it. If not, it may be withheld, as an attachment may."""


@dataclass(frozen=True)
class Protocol(Generic[SpecT, ResultT, NoteT, SummaryT]):
    """A runner's record types and pure functions. They are frozen once released."""

    name: str
    runner: RunnerName | None
    """The folder in which its records lie; None if each runner that uses it has its own."""
    spec: type[SpecT]
    result: type[ResultT]
    note: object
    """A record type, a tagged union of them, or None for a runner that writes no notes."""
    summary: type[SummaryT]
    check: Callable[[Evidence[SpecT, ResultT, NoteT]], Iterable[Problem]]
    """Finds contradictions in the records. The other functions see only evidence that passes."""
    summarise: Callable[[Evidence[SpecT, ResultT, NoteT]], SummaryT]
    derive: Callable[[Evidence[SpecT, ResultT, NoteT]], Mapping[str, bytes]] | None = None
    """Further files that follow from the records and lie beside the summary."""
    rests_on: tuple[RunnerName, ...] = ()
    """The earlier runners whose records it reads."""
    originals: Callable[[SpecT], Mapping[str, Original]] | None = None
    """For a protocol that stores no units: by name, the files from which they are derived."""
    derive_units: Callable[[Evidence[SpecT, ResultT, NoteT]], Evidence[SpecT, ResultT, NoteT]] | None = None
    """Reads those files, and gives the evidence with its units. The other functions see only that."""
    answered_in_process: Callable[[Evidence[SpecT, ResultT, NoteT]], Iterable[str]] | None = None
    """For a model that ran without a server, and so left no exchanges: the units with its scored replies."""
    best_claim: Claim = "executed"
    """The most that any run can earn."""
    replayed_units: Callable[[Evidence[SpecT, ResultT, NoteT]], Iterable[str]] | None = None
    """The units whose grades give the score and can be replayed. None if the protocol has no replay."""
    replayed_with: Callable[[str], str] = str
    """Gives the unit whose replay checks a unit's conversation: by default, itself."""
    upgrade: (
        Callable[
            [Evidence[SpecT, ResultT, NoteT], SummaryT], tuple[Evidence[SpecT, ResultT, NoteT], SummaryT]
        ]
        | None
    ) = None
    """For an old version: its evidence and summary by today's rules, which is all that is shown of it."""


def original_path(runner: RunnerName, name: str) -> str:
    return f"{runner}/originals/{name}"


class Conclusion(TypedDict):
    """The fields that every summary shares."""

    protocol: str
    status: Status
    claim: Claim
    deviations: tuple[Deviation, ...]
    reason: str | None


def conclude(
    evidence: Evidence[Any, Any, Any],
    earned: Claim,
    *,
    failed: bool = False,
    deviations: Iterable[Deviation] = (),
) -> Conclusion:
    """Derive a summary's status, claim and deviations.

    Only a finished run that passed its gate gets the claim that its scope has `earned`.
    """
    status: Status = "incomplete" if not evidence.finished else "failed" if failed else "complete"
    every = (*evidence.plan.deviations, *deviations, *_journal_deviations(evidence))
    return Conclusion(
        protocol=evidence.plan.protocol,
        status=status,
        claim=earned if status == "complete" else "none",
        deviations=tuple(dict.fromkeys(every)),
        reason=last_reason(evidence.journal),
    )


def last_reason(journal: tuple[Event, ...]) -> str | None:
    """Give the reason for which the last session ended, if it recorded one."""
    return journal[-1].reason if journal and isinstance(journal[-1], Closed) else None


def _journal_deviations(evidence: Evidence[Any, Any, Any]) -> Iterable[Deviation]:
    sessions = sum(isinstance(event, Opened) for event in evidence.journal)
    if sessions > 1:
        yield Deviation("resumed", "noted", "1", str(sessions))
    starts = Counter(event.unit for event in evidence.journal if isinstance(event, Started))
    if again := [unit for unit, count in starts.items() if count > 1]:
        yield Deviation("restarted", "noted", "", ", ".join(again))
    carried = {event.unit for event in evidence.journal if isinstance(event, Carried)}
    if dates := [unit.started for unit in evidence.units.values() if unit.id in carried]:
        yield Deviation("carried", "noted", "", day(min(dates)), count=len(dates))
