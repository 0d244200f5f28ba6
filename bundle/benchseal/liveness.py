"""The locks that tell a live run from one that has ended or was killed."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from benchseal.run_format import RUNNERS, WORK, RunnerName


def runner_lock(run: Path, runner: RunnerName) -> BaseFileLock:
    """The system releases this lock when its process dies, however it dies."""
    return FileLock(run / WORK / f"{runner}.lock", blocking=False)


def live_runners(run: Path) -> list[RunnerName]:
    """The runners on whose folders some process is working now."""
    live = []
    for runner in RUNNERS:
        lock = runner_lock(run, runner)
        if Path(lock.lock_file).exists():
            try:
                with lock:
                    pass
            except Timeout:
                live.append(runner)
    return live
