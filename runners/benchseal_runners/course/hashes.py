"""The hashes of a course's source and data, and the files that no longer have theirs."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from benchseal.format.files import file_sha256
from benchseal.format.records import sha256

_LARGEST_CODE = 16 * 2**20


def source_sha256(path: Path) -> str:
    """Hash a file of the source, whichever line ends git gave it. One too large for code is data."""
    return content_sha256(path.read_bytes()) if path.stat().st_size <= _LARGEST_CODE else data_sha256(path)


def differing(expected: Mapping[Path, str], root: Path) -> list[str]:
    """Name the files that are missing or lack their source hash, by their paths from `root`."""
    changed = (
        path for path, wanted in expected.items() if not path.is_file() or source_sha256(path) != wanted
    )
    return sorted({path_from(path, root) for path in changed})


def content_sha256(content: bytes) -> str:
    """Give `source_sha256` of a file with this content."""
    return sha256(content.replace(b"\r\n", b"\n") if len(content) <= _LARGEST_CODE else content)


def data_sha256(path: Path) -> str:
    """Hundreds of lessons may share gigabytes, which are read again only once they have been touched."""
    status = path.stat()
    if status.st_size <= _LARGEST_CODE:
        return file_sha256(path)
    return _remembered_sha256(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _remembered_sha256(path: Path, *_status: int) -> str:
    return file_sha256(path)


def path_from(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()
