"""A read-only view of a run's files, wherever they lie."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Protocol

from benchseal.errors import BadEvidence
from benchseal.format.limits import MAX_ENTRIES, check_entries
from benchseal.format.run_folder import ARTIFACTS, WORK

CHUNK = 2**18

# A file can become a link or a pipe between listing and reading. Each system knows only some of these flags.
_READ_ONLY = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_BINARY", "O_NOFOLLOW", "O_NONBLOCK"))
_LITTER = {".DS_Store", "__MACOSX", "Thumbs.db"}


def is_litter(name: str) -> bool:
    """Whether a file manager left this path. Litter is never read or published."""
    return not _LITTER.isdisjoint(name.split("/"))


class Files(Protocol):
    """Names are relative to the run folder, with forward slashes."""

    @property
    def names(self) -> Collection[str]: ...

    @property
    def withheld(self) -> Mapping[str, str]:
        """The SHA-256 of each file that the publisher left out."""

    def read(self, name: str) -> bytes:
        """A file's bytes; `BadEvidence` if they cannot be had as they were signed."""

    def chunks(self, name: str) -> Iterator[bytes]:
        """The same in pieces, for a file that may be too large for memory."""

    def size(self, name: str) -> int: ...

    def sha256(self, name: str) -> str: ...


class Store(Protocol):
    """A folder or a zip as it lies on disk, before anything in it is believed."""

    @property
    def names(self) -> Mapping[str, int]:
        """The size of each regular file."""

    @property
    def irregular(self) -> Sequence[str]:
        """Links and special files. They are listed, never read."""

    @property
    def litter(self) -> Sequence[str]: ...

    def chunks(self, name: str) -> Iterator[bytes]:
        """Exactly `names[name]` bytes, or `BadEvidence`."""


class FolderFiles:
    """The files of a folder as they are now, without the folder `skip` and a run's artifacts at its top.

    `leaves_out` is asked of each name, and told whether it is a regular file.
    """

    def __init__(
        self, root: Path, skip: str | None = WORK, leaves_out: Callable[[str, bool], bool] | None = None
    ) -> None:
        self.root = root
        self.withheld: dict[str, str] = {}
        self.names: dict[str, int] = {}
        self.irregular: list[str] = []
        self.litter: list[str] = []
        # Joining strings, since making a Path costs as much as hashing a small file.
        self._prefix = f"{root}{os.sep}"
        pending = [""]
        seen = 0
        while pending:
            prefix = pending.pop()
            with os.scandir(root / prefix) as listing:
                entries = sorted(islice(listing, MAX_ENTRIES + 1), key=attrgetter("name"))
            seen += len(entries)
            check_entries(seen)
            for entry in entries:
                name = prefix + entry.name
                if leaves_out and leaves_out(name, entry.is_file(follow_symlinks=False)):
                    continue
                if entry.name in _LITTER:
                    self.litter.append(name)
                elif entry.is_file(follow_symlinks=False):
                    self.names[name] = entry.stat().st_size
                elif not entry.is_dir(follow_symlinks=False):
                    self.irregular.append(name)
                elif name != skip and not (skip and not prefix and name.endswith(ARTIFACTS)):
                    pending.append(f"{name}/")

    def _path(self, name: str) -> str:
        if name not in self.names:
            raise BadEvidence("is missing")
        return self._prefix + name

    def chunks(self, name: str) -> Iterator[bytes]:
        descriptor = os.open(self._path(name), _READ_ONLY)
        try:
            left = self.names[name]
            # The last read asks for one byte too many. If that does not come, the file has not grown.
            while chunk := os.read(descriptor, left + 1 if left <= CHUNK else CHUNK):
                left -= len(chunk)
                if left < 0:
                    break
                yield chunk
                if not left:
                    break
            if left:
                raise BadEvidence("changed while it was being read")
        finally:
            os.close(descriptor)

    def read(self, name: str) -> bytes:
        return Path(self._path(name)).read_bytes()

    def size(self, name: str) -> int:
        return self.names[name]

    def sha256(self, name: str) -> str:
        return file_sha256(Path(self._path(name)))


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def chunks_sha256(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
