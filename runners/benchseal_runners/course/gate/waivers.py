"""Lines that a person has reviewed. A waiver follows its line, and ends when the text changes."""

from collections.abc import Iterable
from pathlib import Path

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.atomic import write_atomically
from benchseal.format.records import Record, decode, encode
from benchseal_runners.host.user_files import read_text

WAIVERS = "waivers.json"


class Waiver(Record, frozen=True):
    file: str
    """From the course's folder."""
    text: str
    reason: str


class _Waivers(Record, frozen=True):
    format: int
    waivers: tuple[Waiver, ...]


def read_waivers(folder: Path) -> tuple[Waiver, ...]:
    path = folder / WAIVERS
    if not path.exists():
        return ()
    try:
        return decode(read_text(path).encode(), _Waivers).waivers
    except BadEvidence as error:
        raise CannotProceed(f"{path} {error.cause}.", "Restore it, or delete it and waive again.") from None


def write_waivers(folder: Path, waivers: Iterable[Waiver]) -> None:
    """Write them in a fixed order. Of two for one line, the later counts."""
    by_line = {(waiver.file, waiver.text): waiver for waiver in waivers}
    write_atomically(folder / WAIVERS, encode(_Waivers(1, tuple(by_line[key] for key in sorted(by_line)))))
