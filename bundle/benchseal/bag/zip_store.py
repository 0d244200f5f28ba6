"""A bag inside a zip, read in place."""

import os
import re
import threading
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO

from benchseal.bag.layout import LANDMARKS
from benchseal.bag.zip_directory import LOCAL_MARK, STORED, ZipEntry, read_entries
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.files import CHUNK, is_litter
from benchseal.format.limits import MAX_EXPANSION, FatalProblem, check_unpacked, expands_too_far
from benchseal.format.records import Problem

_LEAVES = re.compile(r"\A[/\\]|\A[A-Za-z]:|(?:\A|[/\\])\.\.(?:[/\\]|\Z)")


class ZipStore:
    """Names are relative to the bag's folder. `problems` are the entries that have no place in it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._entries: dict[str, ZipEntry] = {}
        self.names: dict[str, int] = {}
        self.irregular: list[str] = []
        self.litter: list[str] = []
        self.problems: list[Problem] = []

        length = file.seek(0, os.SEEK_END)
        if not self._looks_like_a_zip(length):
            raise CannotProceed(
                f"{file.name} is not a zip.", "Give a bundle's zip or folder, or a run folder."
            )
        entries = read_entries(self._read_at, length)
        unpacked = sum(entry.size for entry in entries)
        check_unpacked(unpacked)
        if expands_too_far(length, unpacked):
            cause = f"expands {unpacked // length:,} times, over the limit of {MAX_EXPANSION} times"
            raise FatalProblem("limit", cause)
        names = [entry.name.removeprefix("./") for entry in entries]
        root = _root(names)
        if root is None:
            raise CannotProceed(
                f"{file.name} is a zip, but no bundle: it holds no bagit.txt and no manifest."
            )
        for name, count in Counter(names).items():
            if count > 1:
                cause = f"is in the zip {count} times, and tools differ on which they unpack"
                self.problems.append(Problem("duplicate", name, cause))
        for name, entry in zip(names, entries, strict=True):
            self._sort(name, entry, root)

    def _sort(self, name: str, entry: ZipEntry, root: str) -> None:
        inner = name.removeprefix(root)
        if _LEAVES.search(name):
            self.problems.append(Problem("escape", name, "is a path that leaves the bag"))
        elif entry.is_special:
            self.irregular.append(inner)
        elif name[-1:] in ("", "/") and not entry.size:
            pass
        elif is_litter(inner):
            self.litter.append(inner)
        elif not name.startswith(root):
            self.problems.append(Problem("added", name, "was added to the zip, outside the bag's folder"))
        else:
            self._entries[inner] = entry
            self.names[inner] = entry.size

    def _looks_like_a_zip(self, length: int) -> bool:
        begins = LOCAL_MARK.startswith(self._read_at(0, len(LOCAL_MARK)))
        return begins or b"PK\5\6" in self._read_at(max(0, length - 2**16), 2**16)

    def _read_at(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def chunks(self, name: str) -> Iterator[bytes]:
        entry = self._entries[name]
        crc = size = 0
        for chunk in self._packed(entry) if entry.method == STORED else self._inflated(entry):
            size += len(chunk)
            if size > entry.size:
                break
            crc = zlib.crc32(chunk, crc)
            yield chunk
        if (crc, size) != (entry.crc, entry.size):
            raise BadEvidence("was changed inside the zip: its size or checksum is not what its header says")

    def _packed(self, entry: ZipEntry) -> Iterator[bytes]:
        end = entry.start + entry.packed
        for offset in range(entry.start, end, CHUNK):
            yield self._read_at(offset, min(CHUNK, end - offset))

    def _inflated(self, entry: ZipEntry) -> Iterator[bytes]:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        broken = "was changed inside the zip: it cannot be unpacked"
        try:
            for packed in self._packed(entry):
                while chunk := inflater.decompress(packed, CHUNK):
                    yield chunk
                    packed = inflater.unconsumed_tail
                if inflater.unused_data:
                    raise BadEvidence(broken)
        except zlib.error:
            raise BadEvidence(broken) from None
        if not inflater.eof:
            raise BadEvidence(broken)


def _root(names: list[str]) -> str | None:
    """The bag's folder is the outermost with a bag's files. Zipping again may drop it or wrap it."""
    marks = [name for name in names if name.endswith(LANDMARKS) and not is_litter(name)]
    folders = Counter("".join(parts[:2]) for name in marks if (parts := name.rpartition("/"))[2] in LANDMARKS)
    return min(folders, key=lambda folder: (folder.count("/"), -folders[folder], folder), default=None)
