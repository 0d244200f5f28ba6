"""Frozen, typed records, and the one way in which they become bytes and come back."""

import hashlib
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Annotated, Any, TypeVar

import msgspec

from benchseal.errors import BadEvidence

MAX_RECORD_BYTES = 64 * 2**20
MAX_NESTING = 100

Sha256 = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$", max_length=64)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
"""A count or a number of milliseconds. Every JSON reader keeps integers of this size exact."""
Instant = Annotated[int, msgspec.Meta(ge=0, le=2**45)]
"""Milliseconds since 1970, in UTC."""

T = TypeVar("T")

_STRING = re.compile(b'"[^"]*"?')
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Base of all that benchseal stores. An unknown field is refused, since nothing would check it."""


class Problem(Record, frozen=True):
    """One thing that is wrong with evidence, and the path at which to look."""

    code: str
    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: object) -> str:
    """Hash a value with SHA-256, whatever the order of its keys."""
    return sha256(msgspec.json.encode(value, order="sorted"))


def encode(value: object) -> bytes:
    """Encode a value as indented JSON."""
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def encode_line(value: object) -> bytes:
    """Encode a value as one line of JSON Lines."""
    return msgspec.json.encode(value) + b"\n"


def too_deep(data: bytes) -> bool:
    """Brackets within strings do not count. Dropping escapes and all other text first makes this quick."""
    if data.count(b"[") + data.count(b"{") <= MAX_NESTING:
        return False
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = _STRING.sub(b"", unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b""))
    return any(depth > MAX_NESTING for depth in accumulate(1 if b in b"[{" else -1 for b in brackets))


def decode(data: bytes, kind: type[T]) -> T:
    """Read JSON as `kind`; anything else is `BadEvidence`."""
    if len(data) > MAX_RECORD_BYTES:
        raise BadEvidence(f"is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB for a record")
    if too_deep(data):
        raise BadEvidence(f"is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadEvidence(f"is not a valid record: {error}") from None


def plain(value: object) -> Any:
    """Convert a value to the dicts, lists and scalars of its JSON."""
    return msgspec.json.decode(msgspec.json.encode(value))


ABSENT = msgspec.UNSET


def differences(left: object, right: object, path: str = "") -> Iterator[tuple[str, object, object]]:
    """Yield each path at which two plain values differ, with both sides. `1`, `1.0` and `true` all differ."""
    if isinstance(left, dict) and isinstance(right, dict):
        for key in left | right:
            inner = f"{path}.{key}" if path else key
            yield from differences(left.get(key, ABSENT), right.get(key, ABSENT), inner)
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        for index, (one, other) in enumerate(zip(left, right, strict=True)):
            yield from differences(one, other, f"{path}[{index}]")
    elif type(left) is not type(right) or left != right:
        yield path, left, right


def brief(value: object) -> str:
    """Shorten a plain value for a message."""
    if value is ABSENT:
        return "nothing"
    text = msgspec.json.encode(value).decode()
    if len(text) <= 80:
        return text
    return f"a list of {len(value)}" if isinstance(value, list) else f"{text[:77]}..."
