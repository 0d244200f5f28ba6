"""Read a harness's files as text, JSON or JSON Lines, within the limits that bundles have.

Python's own JSON parser is used, because the harnesses write bare `NaN`, which strict parsers refuse.
"""

import io
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TextIO, TypeVar

import msgspec

from benchseal.errors import BadEvidence, NeedsUpgrade
from benchseal.format.limits import MAX_ENTRIES
from benchseal.format.records import MAX_NESTING, MAX_RECORD_BYTES, too_deep

T = TypeVar("T")

_SPACE = re.compile(r"[ \t\r\n]*")
_READ_AHEAD = 2**20
_LONGEST_SCALAR = 64
"""A number or a word that ends this near to the end of the buffer may go on in the text that follows."""


class Originals(Protocol):
    """The harness's own files. Names have forward slashes."""

    @property
    def names(self) -> Collection[str]: ...

    def size(self, name: str) -> int: ...

    def chunks(self, name: str) -> Iterator[bytes]: ...


class Shape(msgspec.Struct, frozen=True):
    """Base of the parts of a foreign record that a reader uses. Other fields are passed over."""


def unknown_shape(place: str, cause: str) -> NeedsUpgrade:
    return NeedsUpgrade(
        f"{place} has a shape that this benchseal does not know: {cause}.",
        "If a newer harness wrote it, upgrade benchseal. `benchseal seal` takes any files, unchecked.",
    )


def shaped(value: object, kind: type[T], place: str) -> T:
    """Parsed JSON as `kind`. What does not fit is refused, and never read in some other way."""
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise unknown_shape(place, str(error)) from None


def check_count(count: int, place: str) -> None:
    if count > MAX_ENTRIES:
        raise BadEvidence(f"{place} holds more than the limit of {MAX_ENTRIES:,} samples or entries.")


def too_large(place: str) -> BadEvidence:
    return BadEvidence(f"{place} is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB for one record.")


def _nested_too_deep(place: str) -> BadEvidence:
    return BadEvidence(f"{place} is nested deeper than the limit of {MAX_NESTING} levels.")


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            self._rest = memoryview(next(filter(None, self._chunks), b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count] = self._rest[:count]
        self._rest = self._rest[count:]
        return count


@contextmanager
def open_text(originals: Originals, name: str) -> Iterator[TextIO]:
    reader = io.BufferedReader(_ChunkReader(originals.chunks(name)))
    try:
        with io.TextIOWrapper(reader, encoding="utf-8-sig") as text:
            yield text
    except UnicodeDecodeError:
        raise BadEvidence(f"{name} is not UTF-8 text.", 'Save it as UTF-8 (in Excel: "CSV UTF-8").') from None


def lines(originals: Originals, name: str) -> Iterator[str]:
    """Each line of a text file. Every kind of line end becomes a line feed."""
    with open_text(originals, name) as text:
        while line := text.readline(MAX_RECORD_BYTES + 1):
            if len(line) > MAX_RECORD_BYTES:
                raise too_large(f"A line of {name}")
            yield line


def read_bytes(originals: Originals, name: str) -> bytes:
    if originals.size(name) > MAX_RECORD_BYTES:
        raise too_large(name)
    return b"".join(originals.chunks(name))


def excerpt(originals: Originals, name: str) -> str:
    """The start of a file, for display."""
    with io.BufferedReader(_ChunkReader(originals.chunks(name))) as reader:
        return reader.read(_READ_AHEAD).decode(errors="replace")


class NotJson(BadEvidence):
    """Text that is not JSON, as opposed to JSON that is past a limit."""


def parse(data: bytes, place: str) -> Any:
    if too_deep(data):
        raise _nested_too_deep(place)
    try:
        return json.loads(data.decode("utf-8-sig"))
    except ValueError as error:
        raise NotJson(f"{place} is not valid JSON: {error}.") from None


def read_json(originals: Originals, name: str) -> Any:
    return parse(read_bytes(originals, name), name)


def json_lines(originals: Originals, name: str) -> Iterator[tuple[str, Any]]:
    """Each value of a JSON Lines file, after its place for messages. Blank lines are passed over."""
    for number, line in enumerate(lines(originals, name), 1):
        if not line.isspace():
            place = f"{name}, line {number}"
            yield place, parse(line.encode(), place)


def json_values(originals: Originals, name: str) -> Iterator[tuple[str, Any]]:
    """The same for a file that may also be one JSON array."""
    with open_text(originals, name) as text:
        stream = JsonStream(text, name)
        if stream.peek() == "[":
            for number in stream.elements():
                yield f"{name}, record {number}", stream.value()
            stream.finish()
            return
    yield from json_lines(originals, name)


class JsonStream:
    """Walks a JSON file that may be too large for memory, one member or element at a time."""

    def __init__(self, text: TextIO, name: str) -> None:
        self._text = text
        self._name = name
        self._decoder = json.JSONDecoder()
        self._buffer = ""
        self._at = 0
        self._lines_before = 0

    def _fill(self) -> bool:
        pending = self._buffer[self._at :]
        if len(pending) > MAX_RECORD_BYTES + _LONGEST_SCALAR:
            raise too_large(f"A value in {self._name}")
        more = self._text.read(max(_READ_AHEAD, len(pending)))
        if more:
            self._lines_before += self._buffer.count("\n", 0, self._at)
            self._buffer = pending + more
            self._at = 0
        return bool(more)

    def _broken(self, cause: str, at: int | None = None) -> NotJson:
        """Only one character is shown, since the text around it may be a key."""
        at = self._at if at is None else at
        line = self._lines_before + self._buffer.count("\n", 0, at) + 1
        place = f"line {line:,} has {self._buffer[at]!r}" if at < len(self._buffer) else "it ends too soon"
        return NotJson(f"{self._name} is not valid JSON, or is cut short: {place} ({cause}).")

    def peek(self) -> str:
        """The next character that is not a space; none at the end of the file."""
        while True:
            self._at = _SPACE.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def _take(self, allowed: str) -> str:
        found = self.peek()
        if not found or found not in allowed:
            raise self._broken(f"expected {' or '.join(allowed)}")
        self._at += 1
        return found

    def value(self) -> Any:
        """The next value, whole."""
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
            except RecursionError:
                raise _nested_too_deep(self._name) from None
            except json.JSONDecodeError as error:
                at_end = error.pos + _LONGEST_SCALAR > len(self._buffer) or "Unterminated" in error.msg
                if not (at_end and self._fill()):
                    raise self._broken(error.msg, error.pos) from None
                continue
            except ValueError as error:
                raise self._broken(str(error)) from None
            if end + _LONGEST_SCALAR <= len(self._buffer) or not self._fill():
                break
        data = self._buffer[self._at : end].encode()
        if len(data) > MAX_RECORD_BYTES:
            raise too_large(f"A value in {self._name}")
        if too_deep(data):
            raise _nested_too_deep(self._name)
        self._at = end
        return value

    def _parts(self, opening: str, closing: str) -> Iterator[int]:
        self._take(opening)
        if self.peek() == closing:
            self._take(closing)
            return
        count = 1
        yield count
        while self._take("," + closing) == ",":
            count += 1
            check_count(count, self._name)
            yield count

    def elements(self) -> Iterator[int]:
        """Stop before each element of an array, with its number from 1. The caller reads the element."""
        return self._parts("[", "]")

    def members(self) -> Iterator[str]:
        """Stop before each value of an object, with its key. The caller reads the value."""
        seen = set()
        for _ in self._parts("{", "}"):
            key = self.value()
            if not isinstance(key, str) or key in seen:
                raise self._broken("a key is repeated, or is not text")
            seen.add(key)
            self._take(":")
            yield key

    def skip(self, levels: int) -> None:
        """Pass over the next value, holding only what lies `levels` deep in it at any one time."""
        opening = self.peek()
        if levels and opening in ("[", "{"):
            for _ in self.elements() if opening == "[" else self.members():
                self.skip(levels - 1)
        else:
            self.value()

    def finish(self) -> None:
        if self.peek():
            raise self._broken("more text follows its end")
