"""A read-only view of a run's files, wherever they lie."""

import hashlib
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Protocol

from benchseal.errors import BadEvidence
from benchseal.run_format import WORK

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

    def size(self, name: str) -> int: ...

    def sha256(self, name: str) -> str: ...


class FolderFiles:
    """The regular files of a folder that is not sealed. Links and special files are listed, never read."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.withheld: dict[str, str] = {}
        self.names: dict[str, int] = {}
        self.irregular: list[str] = []
        self.litter: list[str] = []
        pending = [""]
        while pending:
            prefix = pending.pop()
            with os.scandir(root / prefix) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    name = prefix + entry.name
                    if is_litter(entry.name):
                        self.litter.append(name)
                    elif entry.is_file(follow_symlinks=False):
                        self.names[name] = entry.stat().st_size
                    elif not entry.is_dir(follow_symlinks=False):
                        self.irregular.append(name)
                    elif name != WORK:
                        pending.append(f"{name}/")

    def _path(self, name: str) -> Path:
        if name not in self.names:
            raise BadEvidence("is missing")
        return self.root / name

    def read(self, name: str) -> bytes:
        return self._path(name).read_bytes()

    def size(self, name: str) -> int:
        return self.names[name]

    def sha256(self, name: str) -> str:
        return file_sha256(self._path(name))


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
