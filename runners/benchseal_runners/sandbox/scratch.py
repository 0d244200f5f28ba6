"""Each open sandbox keeps its task folders in one private folder, which a later one removes after a kill."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from benchseal_runners.host.cache import scratch_folder
from benchseal_runners.host.disk import remove_tree


@contextmanager
def _owned(session: Path) -> Iterator[None]:
    lock = session.with_suffix(".lock")
    with FileLock(lock, blocking=False, thread_local=False):
        try:
            yield
        finally:
            remove_tree(session)
            lock.unlink(missing_ok=True)


@contextmanager
def session_folder(parent: Path | None = None, prefix: str = "") -> Iterator[Path]:
    """Make a private scratch folder, and first remove those with its prefix that killed processes left."""
    parent = parent or scratch_folder()
    parent.mkdir(parents=True, exist_ok=True)
    for other in parent.glob(f"{prefix}{'[0-9a-f]' * 12}.session"):
        with suppress(Timeout, PermissionError, FileNotFoundError):
            if other.lstat().st_uid == os.getuid():
                with _owned(other):
                    pass
    session = parent / f"{prefix}{uuid.uuid4().hex[:12]}.session"
    with _owned(session):
        session.mkdir(mode=0o700)
        yield session
