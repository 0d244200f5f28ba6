"""Each open sandbox keeps its task folders in one private folder, which a later one removes after a kill."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from benchseal.locations import cache_folder
from benchseal_runners.sandbox.folder import remove_tree


def scratch_folder() -> Path:
    """In the cache, because /tmp is often small, in memory, or mounted without the right to execute."""
    return cache_folder() / "scratch"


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
def session_folder() -> Iterator[Path]:
    scratch_folder().mkdir(parents=True, exist_ok=True)
    for other in scratch_folder().glob("*.session"):
        with suppress(Timeout, PermissionError), _owned(other):
            pass
    session = scratch_folder() / f"{uuid.uuid4().hex[:12]}.session"
    with _owned(session):
        session.mkdir(mode=0o700)
        yield session
