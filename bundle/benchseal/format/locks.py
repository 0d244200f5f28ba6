"""The locks that tell a live run from one that has ended or was killed."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from benchseal.format.run_folder import WORK, RunnerName

if TYPE_CHECKING:
    from filelock import BaseFileLock


def _lock_file(run: Path, runner: RunnerName) -> Path:
    return run / WORK / f"{runner}.lock"


def runner_lock(run: Path, runner: RunnerName) -> "BaseFileLock":
    """Make the lock that a process holds while it works on a runner.

    The system releases this lock when its process dies, however it dies.
    """
    from filelock import FileLock  # Slow to import, and only writers need it.

    return FileLock(_lock_file(run, runner), blocking=False)


def live_runners(run: Path) -> list[RunnerName]:
    """List the runners that some process is working on now. It writes nothing."""
    locks = (lock for lock in sorted(run.glob(f"{WORK}/*.lock")) if (run / lock.stem).is_dir())
    return [lock.stem for lock in locks if lock.is_file() and _is_held(lock)]


def _is_held(lock: Path) -> bool:
    # filelock opens its file for writing, which changes the file's time and fails on a read-only disk.
    with lock.open("rb", buffering=0) as file:
        try:
            if sys.platform == "win32":
                file.read(1)  # Windows refuses to read a byte that another process has locked.
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
    return False
