"""A harness's zip, read in memory. Unlike a bundle's, it may use zstd and may repeat a name."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from benchseal.errors import BadEvidence
from benchseal.format.limits import (
    MAX_EXPANSION,
    MAX_INPUT_BYTES,
    MAX_UNPACKED_BYTES,
    expands_too_far,
)
from benchseal.format.records import MAX_RECORD_BYTES
from benchseal.protocols.imported.originals import Originals, check_count, too_large, unknown_shape

ZIP_MARK = b"PK\3\4"
STORED, DEFLATED, ZSTD = 0, 8, 93

_LOCAL = struct.Struct("<4s2xHH4xLLLHH")
_CHUNK = 2**20
_ENCRYPTED = 1


class Entry(NamedTuple):
    name: str
    method: int
    crc: int
    size: int
    header: int
    start: int
    end: int


def is_zip(originals: Originals, name: str) -> bool:
    return next(originals.chunks(name), b"").startswith(ZIP_MARK)


def check_archive_size(size: int, name: str) -> None:
    if size > MAX_INPUT_BYTES:
        raise BadEvidence(
            f"{name} is larger than the limit of {MAX_INPUT_BYTES // 2**30} GiB for an archive.",
            "`inspect log convert --to json` makes a log of it that has no such limit.",
        )


class Archive:
    def __init__(self, originals: Originals, name: str) -> None:
        # Loaded here, since `compare` and `export` import every protocol.
        import zstandard

        self.name = name
        check_archive_size(originals.size(name), name)
        file = io.BytesIO()
        file.writelines(originals.chunks(name))
        self._data = file.getvalue()
        self._zstd = zstandard.ZstdDecompressor()
        self._damage = (zlib.error, zstandard.ZstdError)
        # Listing a directory takes far longer than counting its marks.
        check_count(self._data.count(b"PK\1\2"), name)
        try:
            with zipfile.ZipFile(file) as listing:
                self.entries = [self._entry(info) for info in listing.infolist()]
        except (zipfile.BadZipFile, NotImplementedError, struct.error, ValueError, OverflowError):
            raise BadEvidence(f"{name} is a damaged zip, or is cut short.") from None
        self._check_size(self.entries)
        self.latest = {entry.name: entry for entry in self.entries}
        """Of the entries with one name, the last counts."""

    def _check_size(self, entries: list[Entry]) -> None:
        unpacked = sum(entry.size for entry in entries)
        if unpacked > MAX_UNPACKED_BYTES or expands_too_far(len(self._data), unpacked):
            raise BadEvidence(
                f"{self.name} unpacks to {unpacked:,} bytes; the limit is {MAX_EXPANSION} times its size."
            )
        if sum(entry.end - entry.header for entry in entries) > len(self._data):
            raise BadEvidence(f"{self.name} is a damaged zip: its entries overlap.")

    def _entry(self, info: zipfile.ZipInfo) -> Entry:
        mark, *_, name_size, extra_size = _LOCAL.unpack_from(self._data, info.header_offset)
        if mark != ZIP_MARK or info.header_offset < 0:
            raise zipfile.BadZipFile
        name = info.orig_filename
        if info.flag_bits & _ENCRYPTED:
            raise unknown_shape(self.name, f"{name} is encrypted")
        if info.compress_type not in (STORED, DEFLATED, ZSTD):
            raise unknown_shape(self.name, f"{name} is packed by method {info.compress_type}")
        start = info.header_offset + _LOCAL.size + name_size + extra_size
        end = start + info.compress_size
        return Entry(name, info.compress_type, info.CRC, info.file_size, info.header_offset, start, end)

    def unlisted(self) -> list[Entry]:
        """Entries that were dropped from the directory, but whose bytes are still in the file."""
        found = []
        listed = {entry.header for entry in self.entries}
        for at in (0, *(entry.end for entry in self.entries)):
            while at not in listed and self._data.startswith(ZIP_MARK, at, len(self._data) - _LOCAL.size):
                _, _, method, crc, packed, size, name_size, extra_size = _LOCAL.unpack_from(self._data, at)
                name = self._data[at + _LOCAL.size : at + _LOCAL.size + name_size].decode(errors="replace")
                start = at + _LOCAL.size + name_size + extra_size
                found.append(Entry(name, method, crc, size, at, start, start + packed))
                listed.add(at)
                at = start + packed
        self._check_size([*self.entries, *found])
        return found

    def place(self, entry: Entry) -> str:
        return f"{self.name}, entry {entry.name}"

    def read(self, entry: Entry) -> bytes:
        if entry.size > MAX_RECORD_BYTES:
            raise too_large(self.place(entry))
        return b"".join(self.chunks(entry))

    def chunks(self, entry: Entry) -> Iterator[bytes]:
        """An entry's bytes. Unpacking stops at the size that the directory gives, whatever the data holds."""
        crc = size = 0
        try:
            for chunk in self._unpacked(entry):
                size += len(chunk)
                if size > entry.size:
                    break
                crc = zlib.crc32(chunk, crc)
                yield chunk
        except self._damage:
            size = -1
        if (crc, size) != (entry.crc, entry.size):
            raise BadEvidence(f"{self.place(entry)} is damaged: its size or checksum is not the one listed.")

    def _unpacked(self, entry: Entry) -> Iterator[bytes]:
        packed = memoryview(self._data)[entry.start : entry.end]
        if entry.method == ZSTD:
            reader = self._zstd.stream_reader(packed, read_across_frames=True)
            while chunk := reader.read(min(_CHUNK, entry.size + 1)):
                yield chunk
            return
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        for at in range(0, len(packed), _CHUNK):
            rest = bytes(packed[at : at + _CHUNK])
            if entry.method == STORED:
                yield rest
                continue
            while chunk := inflater.decompress(rest, _CHUNK):
                yield chunk
                rest = inflater.unconsumed_tail
