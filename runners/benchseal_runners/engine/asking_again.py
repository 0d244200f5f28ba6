"""On a resume, ask again what was never the model's result. The first try stays on record, as a note."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from msgspec.structs import replace

from benchseal.console import say
from benchseal.format.atomic import write_atomically
from benchseal.format.evidence import Evidence
from benchseal.format.records import decode, encode, sha256
from benchseal.format.run_folder import RECORD, WORK, Attachment, Entry, Plan, note_folder, unit_folder
from benchseal.format.text import counted
from benchseal.protocols import protocol_named
from benchseal.protocols.shared.endpoint import truncated_units
from benchseal.protocols.shared.model import FINAL, AskedAgain, Exchange, exchanges_in, last_asked
from benchseal.verifier.run_reader import specialised
from benchseal_runners.api import Runner
from benchseal_runners.engine.run_writer import RunnerFolder

EARLIER_RECORD = "earlier-record.json"


@runtime_checkable
class _HasDependentUnits(Protocol):
    def redone_with(self, units: Collection[str], evidence: Evidence[Any, Any, Any]) -> Iterable[str]:
        """Give the further units that must be done again, when these are."""


def units_to_ask_again(runner: Runner, evidence: Evidence[Any, Any, Any], wanted: Plan[Any]) -> list[str]:
    """List those units, and the ones that rest on them, in the plan's order.

    A truncated prompt is never scored, earlier releases scored some faults of the endpoint, and a timeout
    holds only under its own limit.
    """
    if not getattr(wanted.spec, "model", None):
        return []
    is_upgrade = evidence.plan.protocol != wanted.protocol
    limits = [getattr(plan.spec, "request_seconds", None) for plan in (evidence.plan, wanted)]
    due = set(truncated_units(evidence.units.values()))
    for unit, entry in evidence.units.items():
        exchanges = list(exchanges_in(entry))
        if is_upgrade and _may_hold_fault(exchanges):
            due.add(unit)
        if limits[0] != limits[1] and any(exchange.outcome == "timeout" for exchange in exchanges):
            due.add(unit)
    if isinstance(runner, _HasDependentUnits):
        due |= set(runner.redone_with(due, evidence))
    return [unit for unit in evidence.units if unit in due]


def _may_hold_fault(exchanges: Sequence[Exchange]) -> bool:
    last = last_asked(exchanges)
    if last and last.outcome not in FINAL:
        return True
    return any(exchange.outcome == "endpoint-refusal" for exchange in exchanges)


def _waiting_room(folder: RunnerFolder) -> Path:
    return folder.run / WORK / f"{folder.runner.name}.asked-again"


def set_aside(folder: RunnerFolder, units: Sequence[str]) -> None:
    """Take units out of the results. The last goes first, so that a kill leaves a folder that can be read."""
    if units:
        say(f"{folder.runner.name} does {counted(len(units), 'task')} again: {', '.join(units[:10])}.")
        _waiting_room(folder).mkdir(exist_ok=True)
    for unit in reversed(units):
        path = folder.run / unit_folder(folder.runner.name, unit)
        path.rename(_waiting_room(folder) / path.name)


def put_on_record(folder: RunnerFolder) -> None:
    """Turn each unit that was set aside into a note, with its own process, times and attachments."""
    name = folder.runner.name
    for path in sorted(_waiting_room(folder).glob("*")):
        if not (path / EARLIER_RECORD).exists():
            write_atomically(path / EARLIER_RECORD, (path / RECORD).read_bytes(), folder.run / WORK)
        record = (path / EARLIER_RECORD).read_bytes()
        entry: Entry[Any] = decode(record, specialised(Entry, protocol_named(folder.runner.protocol).result))
        number = f"{len(list(folder.path.glob(f'notes/*/{RECORD}'))) + 1:04}"
        earlier = {EARLIER_RECORD: Attachment(EARLIER_RECORD, sha256(record), len(record))}
        asked = AskedAgain(entry.id, tuple(exchanges_in(entry)))
        note = replace(entry, id=number, attachments=entry.attachments | earlier, result=asked)
        write_atomically(path / RECORD, encode(note), folder.run / WORK)
        path.rename(folder.run / note_folder(name, number))
