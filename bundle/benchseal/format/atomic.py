"""Files and folders that are there whole or not at all, even after a kill, a power cut or a full disk."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchseal.errors import CannotProceed


def refuse_to_overwrite(path: Path, next_step: str = "Choose another -o.") -> None:
    if os.path.lexists(path):
        raise CannotProceed(f"{path} exists, and is never overwritten.", next_step)


@contextmanager
def drafted(target: Path, *, replace: bool = False, staging: Path | None = None) -> Iterator[Path]:
    """Yield the path at which to make a file or a folder. It becomes `target` if the block ends well.

    A killed process leaves its draft beside `target`, or in `staging`, which is on the same file system.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = (staging or target.parent) / f".{uuid.uuid4().hex}.partial"
    try:
        yield draft
        # A folder takes the place of an empty one. The system refuses to replace any other.
        if not replace and not (draft.is_dir() and target.is_dir()):
            refuse_to_overwrite(target)
        draft.replace(target)
    except OSError as error:
        if error.errno == errno.ENOSPC or error.filename == str(draft):
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_new(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Write a file that the user named. Nothing that is there already is replaced."""
    with drafted(path) as draft:
        write_durably(draft, data, mode)


def write_atomically(path: Path, data: bytes, staging: Path | None = None) -> None:
    """Write or replace a file that is benchseal's own."""
    with drafted(path, replace=True, staging=staging) as draft:
        write_durably(draft, data)


def write_durably(path: Path, data: bytes, mode: int = 0o666) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def move_durably(source: Path, target: Path) -> None:
    """Move a file within one file system, once its bytes are on disk."""
    with source.open("rb") as file:
        os.fsync(file.fileno())
    source.rename(target)
