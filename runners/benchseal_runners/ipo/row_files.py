"""Files of rows as people save them: a JSON array or JSON Lines, gzipped or not. Each row knows its line."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from benchseal.errors import CannotProceed

MAX_BYTES = 256 * 2**20

_GAP = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder()


class BadRow(ValueError):
    """One row cannot be used. The others go on."""


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if data.startswith(b"\x1f\x8b") and len(data) <= MAX_BYTES:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise CannotProceed(f"{path} holds more than the limit of {MAX_BYTES >> 20} MiB.", "Split it.")
        text = data.decode(json.detect_encoding(data))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CannotProceed(f"{path} is a damaged gzip file: {error}.", "Copy it again.") from None
    except OSError as error:
        raise CannotProceed(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CannotProceed(f"{path}:{line} is not UTF-8 text.", "Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _skip(text: str, place: int) -> int:
    gap = _GAP.match(text, place)
    return gap.end() if gap else place


def read_rows(path: Path) -> Iterator[tuple[int, object]]:
    """Yield each row with its line number. A line that is not JSON gives a `BadRow`."""
    text = _text(path)
    start = _skip(text, 0)
    line, counted = 1, 0
    for place, row in _array(path, text, start) if text.startswith("[", start) else _values(text, start):
        line, counted = line + text.count("\n", counted, place), place
        yield line, row


def _values(text: str, place: int) -> Iterator[tuple[int, object]]:
    """A row has one line, unless its first is a lone brace, as when it is indented."""
    while place < len(text):
        end = text.find("\n", place) % (len(text) + 1)
        indented = text[place:end].strip() == "{"
        row: object
        try:
            row, size = _DECODER.raw_decode(text, place) if indented else _DECODER.raw_decode(text[place:end])
            end = size if indented else place + size
        except (ValueError, RecursionError) as error:
            row = BadRow(f"is not JSON: {getattr(error, 'msg', error)}")
        yield place, row
        place = _skip(text, end)
        place = _skip(text, place + text.startswith(",", place))


def _array(path: Path, text: str, start: int) -> Iterator[tuple[int, object]]:
    """After a fault within an array nobody can say where the next row begins, so it ends the reading."""
    place = _skip(text, start + 1)
    try:
        while not text.startswith("]", place):
            row, end = _DECODER.raw_decode(text, place)
            yield place, row
            place = _skip(text, end)
            if not text.startswith((",", "]"), place):
                raise json.JSONDecodeError("Expecting a comma or a closing bracket", text, place)
            place = _skip(text, place + text.startswith(",", place))
        if (end := _skip(text, place + 1)) < len(text):
            raise json.JSONDecodeError("There is more after the array", text, end)
    except (ValueError, RecursionError) as error:
        raise CannotProceed(f"{path} is not valid JSON: {error}.", "Correct it there.") from None
