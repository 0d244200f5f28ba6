"""The entries of a zip that every reader would see alike.

`zipfile` accepts bytes before, between and after the entries, and headers that disagree. Each of those lets
one tool unpack what another never checked, so here every byte of the file has to be accounted for.
"""

import stat
import struct
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import NamedTuple

from benchseal.errors import CannotProceed
from benchseal.format.limits import MAX_LISTING_BYTES, FatalProblem, check_entries

ReadAt = Callable[[int, int], bytes]
"""At most so many bytes (the second argument) from an offset (the first)."""

STORED, DEFLATED = 0, 8
LOCAL_MARK = b"PK\3\4"

_LOCAL = struct.Struct("<4s2xHH4xLLLHH")
_CENTRAL = struct.Struct("<4sxB2xHH4xLLLHHH4xLL")
_END = struct.Struct("<4s6xHLLH")
_END64 = struct.Struct("<4sQ20xQQQ")
_LOCATOR = struct.Struct("<4s4xQ4x")
_ENCRYPTED, _HAS_DESCRIPTOR = 1, 8
_ZIP64_FIELD, _UNICODE_NAME_FIELD = 0x0001, 0x7075
_IN_ZIP64_FIELD = 0xFFFFFFFF
_MADE_ON_WINDOWS = 0


class ZipEntry(NamedTuple):
    name: str
    is_special: bool
    """A link, a device or a pipe."""
    method: int
    crc: int
    packed: int
    size: int
    start: int
    """Where the packed bytes begin."""


class _Listed(NamedTuple):
    offset: int
    raw_name: bytes
    name: str
    is_special: bool
    flags: int
    method: int
    sums: tuple[int, int, int]
    """CRC, packed size and size."""


def _damaged(cause: str) -> FatalProblem:
    return FatalProblem("zip", f"is a damaged or ambiguous zip: {cause}")


def read_entries(read: ReadAt, length: int) -> list[ZipEntry]:
    """List a zip's entries, and refuse a zip that tools could read in different ways."""
    try:
        count, start, size = _find_directory(read, length)
        listed = sorted(_list(read(start, size), count), key=attrgetter("offset"))
        bounds = [*(entry.offset for entry in listed), start]
        if bounds[0] != 0:
            raise _damaged("bytes lie before its first entry")
        return [_confirm(read, entry, end, start) for entry, end in zip(listed, bounds[1:], strict=True)]
    except struct.error:
        raise _damaged("a header is cut short") from None


def _find_directory(read: ReadAt, length: int) -> tuple[int, int, int]:
    tail_start = max(0, length - _END.size - 0xFFFF)
    tail = read(tail_start, length - tail_start)
    found = tail.rfind(b"PK\5\6")
    cut_off = FatalProblem(
        "cut-off", "ends before its directory, as a cut-off download does; download it again"
    )
    if found < 0 or len(tail) - found < _END.size:
        raise cut_off
    _, count, size, start, comment = _END.unpack_from(tail, found)
    end = tail_start + found
    if end >= _LOCATOR.size:
        mark, offset = _LOCATOR.unpack(read(end - _LOCATOR.size, _LOCATOR.size))
        if mark == b"PK\6\7" and offset < end:
            short = (count, size, start)
            mark, rest, count, size, start = _END64.unpack(read(offset, _END64.size))
            agree = all(
                a in (b, 0xFFFF, _IN_ZIP64_FIELD) for a, b in zip(short, (count, size, start), strict=True)
            )
            if mark != b"PK\6\6" or offset + 12 + rest != end - _LOCATOR.size or not agree:
                raise _damaged("its two end records disagree")
            end = offset
    extra = len(tail) - found - _END.size - comment
    # The end record that was found may be that of a zip inside this one.
    if extra < 0 or (extra and start + size != end):
        raise cut_off
    if extra:
        raise _damaged(f"{extra:,} bytes lie after its end")
    if start + size != end:
        raise _damaged("its directory is not where it says, so bytes were added or lost before it")
    check_entries(count)
    if size > MAX_LISTING_BYTES:
        raise FatalProblem(
            "limit", f"has a directory larger than the limit of {MAX_LISTING_BYTES // 2**20} MiB"
        )
    return count, start, size


def _fields(extra: bytes) -> dict[int, bytes]:
    fields = {}
    at = 0
    while at + 4 <= len(extra):
        kind, size = struct.unpack_from("<HH", extra, at)
        if kind in fields and kind in (_ZIP64_FIELD, _UNICODE_NAME_FIELD):
            raise _damaged("an entry gives its size or its name twice")
        fields[kind] = extra[at + 4 : at + 4 + size]
        at += 4 + size
    return fields


def _widen(values: tuple[int, ...], extra: bytes) -> list[int]:
    """Numbers that do not fit in four bytes lie in an extra field, in order."""
    field = _fields(extra).get(_ZIP64_FIELD, b"")
    wide = list(struct.unpack_from(f"<{values.count(_IN_ZIP64_FIELD)}Q", field))
    return [wide.pop(0) if value == _IN_ZIP64_FIELD else value for value in values]


def _name(raw: bytes, extra: bytes) -> str:
    """UTF-8 whether or not the flag says so: the zip tools of macOS and Linux often leave it out."""
    second = _fields(extra).get(_UNICODE_NAME_FIELD) if extra else None
    try:
        name = raw.decode()
    except UnicodeDecodeError:
        name = raw.decode("cp437")
    if second is not None and second[5:] != name.encode():
        raise _damaged(f"{name} has a second name, which some tools would use")
    return name


def _list(directory: bytes, count: int) -> Iterator[_Listed]:
    at = 0
    for _ in range(count):
        mark, system, flags, method, crc, packed, size, name_size, extra_size, comment_size, mode, offset = (
            _CENTRAL.unpack_from(directory, at)
        )
        if mark != b"PK\1\2":
            raise _damaged("its directory is broken")
        at += _CENTRAL.size + name_size
        raw_name, extra = directory[at - name_size : at], directory[at : at + extra_size]
        at += extra_size + comment_size
        if _IN_ZIP64_FIELD in (size, packed, offset):
            size, packed, offset = _widen((size, packed, offset), extra)
        name = _name(raw_name, extra)
        if system == _MADE_ON_WINDOWS:
            name = name.replace("\\", "/")  # As Windows PowerShell writes them, and unzip reads them.
        usual = stat.S_IFDIR if name.endswith("/") else stat.S_IFREG
        is_special = stat.S_IFMT(mode >> 16) not in (0, usual)
        yield _Listed(offset, raw_name, name, is_special, flags, method, (crc, packed, size))
    if at != len(directory):
        raise _damaged("its directory holds more or fewer entries than it says")


def _confirm(read: ReadAt, entry: _Listed, end: int, directory: int) -> ZipEntry:
    """An entry's own header says what the directory does, and the entry ends where the next one begins."""
    if end > directory:
        raise _damaged("its directory points outside its entries")
    header = read(entry.offset, _LOCAL.size + len(entry.raw_name))
    mark, flags, method, crc, packed, size, name_size, extra_size = _LOCAL.unpack_from(header)
    start = entry.offset + _LOCAL.size + name_size + extra_size
    if extra_size:
        extra = read(start - extra_size, extra_size)
        size, packed = _widen((size, packed), extra)
        _name(entry.raw_name, extra)
    sums = (crc, packed, size)
    if flags & _HAS_DESCRIPTOR:
        # A writer that cannot go back leaves these at zero, and gives them after the data.
        sums = (crc or entry.sums[0], packed or entry.sums[1], size or entry.sums[2])
    stated = (mark, name_size, header[_LOCAL.size :], flags, method, sums)
    if stated != (LOCAL_MARK, len(entry.raw_name), entry.raw_name, entry.flags, entry.method, entry.sums):
        raise _damaged(f"the two headers of {entry.name} disagree")
    rest = end - start - sums[1]
    if flags & _HAS_DESCRIPTOR and rest in (12, 16, 20, 24):
        descriptor = read(end - rest, rest)
        if rest in (16, 24):
            descriptor = descriptor.removeprefix(b"PK\7\x08")
        if struct.unpack("<LLL" if rest < 20 else "<LQQ", descriptor) != sums:
            raise _damaged(f"the two headers of {entry.name} disagree")
    elif rest or flags & _HAS_DESCRIPTOR:
        raise _damaged(f"{entry.name} overlaps the next entry, or bytes lie between them")
    if flags & _ENCRYPTED or method not in (STORED, DEFLATED):
        how = "encrypted" if flags & _ENCRYPTED else f"packed by method {method}, neither stored nor deflated"
        raise CannotProceed(f"In this zip, {entry.name} is {how}.", "Unpack it, and verify the folder.")
    return ZipEntry(entry.name, entry.is_special, method, *sums, start)
