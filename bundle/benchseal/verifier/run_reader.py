"""Parse a run's raw records, collecting every problem instead of stopping at the first."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

from benchseal.errors import BadEvidence
from benchseal.format.evidence import Evidence, Original, original_path
from benchseal.format.files import Files
from benchseal.format.limits import MAX_INPUT_BYTES
from benchseal.format.provenance import Process
from benchseal.format.records import MAX_RECORD_BYTES, Problem, decode, digest
from benchseal.format.run_folder import (
    JOURNAL,
    PLAN,
    RECORD,
    Carried,
    Entry,
    Event,
    Plan,
    RunnerName,
    Started,
    note_folder,
    process_path,
    unit_folder,
)
from benchseal.protocols import AnyProtocol

T = TypeVar("T")


def specialised(generic: Any, argument: object) -> Any:
    """`generic[argument]`, for a type that is known only at run time."""
    return generic[argument]


class RunReader:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.problems: list[Problem] = []
        self.processes: dict[str, Process] = {}
        self.attachments: set[str] = set()
        self.accounted: set[str] = set()

    def report(self, code: str, place: str, message: str) -> None:
        self.problems.append(Problem(code, place, message))

    def has(self, path: str) -> bool:
        return path in self.files.names or path in self.files.withheld

    def read(self, path: str, limit: int = MAX_RECORD_BYTES) -> bytes | None:
        self.accounted.add(path)
        if path in self.files.withheld:
            self.report("withheld-record", path, "is withheld, but a score rests on it")
        elif path not in self.files.names:
            self.report("missing", path, "is missing")
        elif self.files.size(path) > limit:
            self.report("limit", path, f"is larger than the limit of {limit // 2**20} MiB")
        else:
            try:
                return self.files.read(path)
            except BadEvidence as error:
                self.report("unreadable", path, error.cause)
        return None

    def parse(self, data: bytes | None, kind: type[T], place: str) -> T | None:
        try:
            return None if data is None else decode(data, kind)
        except BadEvidence as error:
            self.report("malformed", place, error.cause)
            return None

    def record(self, path: str, kind: type[T]) -> T | None:
        return self.parse(self.read(path), kind, path)

    def read_processes(self) -> None:
        for path in sorted(name for name in self.files.names if name.startswith("processes/")):
            identifier = self.files.sha256(path)[:16]
            if path != process_path(identifier):
                self.report("contradiction", path, "is not named after its own hash, so it was changed")
            elif process := self.record(path, Process):
                self.processes[identifier] = process

    def journal(self, runner: RunnerName) -> tuple[Event, ...]:
        path = f"{runner}/{JOURNAL}"
        if not self.has(path):
            return ()
        # What follows the last line end is a line that a full disk or a kill cut short.
        *lines, _ = (self.read(path) or b"").split(b"\n")
        kind = cast("type[Event]", Event)
        parsed = (self.parse(line, kind, f"{path}:{number}") for number, line in enumerate(lines, 1))
        events = tuple(event for event in parsed if event)
        for process in sorted({event.process for event in events}):
            self._check_process(process, path)
        return events

    def evidence(
        self,
        runner: RunnerName,
        protocol: AnyProtocol,
        journal: tuple[Event, ...],
        earlier: Mapping[RunnerName, Evidence[Any, Any, Any]],
    ) -> Evidence[Any, Any, Any] | None:
        path = f"{runner}/{PLAN}"
        plan: Plan[Any] | None = self.record(path, specialised(Plan, protocol.spec))
        if plan is None:
            return None
        if protocol.originals:
            if plan.units:
                self.report("contradiction", path, "lists units, which must be derived from the originals")
            for name, original in protocol.originals(plan.spec).items():
                self._check_original(original_path(runner, name), original)
        elif not plan.units or len(set(plan.units)) < len(plan.units):
            self.report("contradiction", path, "must list at least one unit, and each only once")
        for name, layer in plan.layers.items():
            if digest(layer.files) != layer.sha256:
                self.report("contradiction", path, f"the hash of layer {name!r} is not that of its files")

        begun = {event.unit for event in journal if isinstance(event, Started | Carried)}
        units = {}
        for unit in plan.units:
            folder = unit_folder(runner, unit)
            if self.has(f"{folder}/{RECORD}") and (entry := self._entry(folder, unit, protocol.result)):
                units[unit] = entry
                if unit not in begun:
                    self.report("contradiction", f"{runner}/{JOURNAL}", f"never started the unit {unit!r}")
        notes = []
        number = 1
        while True:
            folder = note_folder(runner, f"{number:04}")
            if not self.has(f"{folder}/{RECORD}"):
                break
            if entry := self._entry(folder, f"{number:04}", protocol.note):
                notes.append(entry)
            number += 1

        inputs = {}
        for name, expected in plan.carried.items():
            path = f"{runner}/inputs/{name}"
            if (data := self.read(path, MAX_INPUT_BYTES)) is not None:
                inputs[name] = data
                if self.files.sha256(path) != expected:
                    self.report("changed", path, "is not the input that the plan names")
        return Evidence(
            runner, plan, units, tuple(notes), journal, inputs, self.processes, dict(earlier), self.files
        )

    def _entry(self, folder: str, identifier: str, result: object) -> Entry[Any] | None:
        path = f"{folder}/{RECORD}"
        entry: Entry[Any] | None = self.record(path, specialised(Entry, result))
        if entry is None:
            return None
        if entry.id != identifier:
            self.report("contradiction", path, f"is the record of {entry.id!r}, not of {identifier!r}")
        self._check_process(entry.process, path)
        for attachment in entry.attachments.values():
            place = f"{folder}/{attachment.file}"
            self.accounted.add(place)
            self.attachments.add(place)
            if not self.has(place):
                self.report("missing", place, "is named by its record, but is missing")
            elif (self.files.withheld.get(place) or self.files.sha256(place)) != attachment.sha256:
                self.report("changed", place, "does not have the hash that its record gives")
            elif place in self.files.names and self.files.size(place) != attachment.size:
                self.report("changed", place, "does not have the size that its record gives")
        return entry

    def _check_original(self, path: str, original: Original) -> None:
        self.accounted.add(path)
        if not original.is_needed:
            self.attachments.add(path)
        if not self.has(path):
            self.report("missing", path, "is named by the plan, but is missing")
        elif original.is_needed and path in self.files.withheld:
            self.report("withheld-record", path, "is withheld, but a score rests on it")
        elif (self.files.withheld.get(path) or self.files.sha256(path)) != original.sha256:
            self.report("changed", path, "does not have the hash that the plan gives")

    def _check_process(self, identifier: str, place: str) -> None:
        if identifier not in self.processes:
            self.report(
                "missing", place, f"points to {process_path(identifier)}, which is missing or damaged"
            )
