"""Files that are there whole or not at all, even after a kill or a power cut."""

import os
import uuid
from pathlib import Path


def write_durably(path: Path, data: bytes) -> None:
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def move_durably(source: Path, target: Path) -> None:
    """Move a file within one file system, once its bytes are on disk."""
    with source.open("rb") as file:
        os.fsync(file.fileno())
    source.rename(target)


def write_atomically(path: Path, data: bytes, staging: Path | None = None) -> None:
    """Write a file whole or not at all.

    A killed process leaves its unfinished file in `staging`, which is on the same file system.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = (staging or path.parent) / f"{uuid.uuid4().hex}.partial"
    try:
        write_durably(partial, data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
