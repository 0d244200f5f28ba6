"""One unit's exchanges. Each is on disk before it is sent, so that not even a killed run hides a call."""

import json
import shutil
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from benchseal.format.atomic import write_atomically
from benchseal.format.records import Record, encode_line
from benchseal.protocols.shared.model import TRANSCRIPT, Abandoned, Bodies, Exchange, Outcome
from benchseal.sealing.redaction import Redactor
from benchseal_runners.api import Attachments

WriteNote = Callable[[Record, Attachments], None]


class _Line(Record, frozen=True):
    unit: str
    exchange: Exchange
    bodies: Bodies


class Transcript:
    def __init__(self, spool: Path, unit: str) -> None:
        self._unit = unit
        self._folder = spool / uuid.uuid4().hex
        self._lines: dict[int, _Line] = {}

    @property
    def exchanges(self) -> tuple[Exchange, ...]:
        return tuple(line.exchange for line in self._lines.values())

    def put(self, number: int, exchange: Exchange, bodies: Bodies) -> None:
        self._lines[number] = _Line(self._unit, exchange, bodies)
        write_atomically(self._folder / f"{number:06}.json", encode_line(self._lines[number]))

    def conclude(self, outcome: Outcome) -> Exchange:
        """Give the last exchange the outcome that follows from the requests before it."""
        number = len(self._lines) - 1
        line = self._lines[number]
        exchange = msgspec.structs.replace(line.exchange, outcome=outcome)
        self.put(number, exchange, line.bodies)
        return exchange

    def attach(self, attachments: Attachments) -> None:
        attachments.update(_attached(list(self._lines.values())))
        shutil.rmtree(self._folder, ignore_errors=True)

    def abandon(self, reason: str, attachments: Attachments, note: WriteNote) -> None:
        lines = list(self._lines.values())
        if lines:
            note(Abandoned(self._unit, reason, self.exchanges), attachments | _attached(lines))
        shutil.rmtree(self._folder, ignore_errors=True)


def _attached(lines: Sequence[_Line]) -> Attachments:
    return {TRANSCRIPT: b"".join(encode_line(line.bodies) for line in lines)}


def recover(spool: Path, note: WriteNote) -> None:
    """Put on record the calls that a killed process left behind."""
    for folder in sorted(spool.glob("*")):
        lines = [msgspec.json.decode(path.read_bytes(), type=_Line) for path in sorted(folder.glob("*.json"))]
        if lines:
            exchanges = tuple(line.exchange for line in lines)
            note(Abandoned(lines[0].unit, "the process was killed", exchanges, killed=True), _attached(lines))
        shutil.rmtree(folder, ignore_errors=True)


def redacted(text: str, redactor: Redactor) -> str:
    """A body as it may be published. JSON is redacted by value, because its escapes hide what is there."""
    try:
        value = json.loads(text)
        clean = redactor.value(value)
    except (ValueError, RecursionError):
        return redactor.text(text)
    return redactor.text(text) if clean == value else json.dumps(clean, ensure_ascii=False)
