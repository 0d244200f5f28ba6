"""Processes outside a sandbox. Each dies with all that it started, even if benchseal is killed."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

from benchseal.errors import CannotProceed
from benchseal_runners.host.disk import require_room

LOG_BYTES = 2**20

# The guard leads the process group and reads a pipe that only benchseal holds, so it wakes however we end.
_GUARD = ("/bin/sh", "-c", "trap '' TERM INT HUP; read _; kill -KILL 0")


@dataclass(frozen=True)
class Ended:
    exit_code: int | None
    """None if the time ran out."""
    log: str


def read_log(file: IO[bytes], limit: int = LOG_BYTES) -> str:
    """All of a short log; the start and the end of a long one."""
    size = os.fstat(file.fileno()).st_size
    if size <= limit:
        return os.pread(file.fileno(), size, 0).decode(errors="replace")
    head, tail = (os.pread(file.fileno(), limit // 2, start) for start in (0, size - limit // 2))
    return (head + f"\n[{size - limit:,} bytes left out]\n".encode() + tail).decode(errors="replace")


class Children:
    """Leaving this context kills what still runs. Any thread may start a process."""

    def __init__(self) -> None:
        self._groups: set[int] = set()
        self._closed = False
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            for group in self._groups:
                with suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)

    @contextmanager
    def start(self, command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
        """Takes `Popen`'s options. Ctrl-C does not reach the process; the end of the context kills it."""
        with subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0) as guard:
            with self._lock:
                if self._closed:
                    raise CannotProceed("The run is stopping.")
                options = {"stdin": subprocess.DEVNULL, **options}
                child = subprocess.Popen(command, process_group=guard.pid, **options)
                self._groups.add(guard.pid)
            with child:
                try:
                    yield child
                finally:
                    with self._lock, suppress(ProcessLookupError):
                        self._groups.remove(guard.pid)
                        os.killpg(guard.pid, signal.SIGKILL)
                    # It may have moved to a group of its own.
                    child.kill()

    def run(
        self,
        command: Sequence[str],
        *,
        timeout: float | None,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Ended:
        """The log is standard output and standard error together.

        A failure on a full disk is the machine's, and raises `CannotProceed`. The log's own space is given
        back first, so a flood of output is not taken for one.
        """
        exit_code = None
        with tempfile.TemporaryFile() as log:
            with (
                self.start(command, cwd=cwd, env=env, stdout=log, stderr=log) as child,
                suppress(subprocess.TimeoutExpired),
            ):
                exit_code = child.wait(timeout)
            ended = Ended(exit_code, read_log(log))
        if exit_code != 0:
            require_room(Path(tempfile.gettempdir()), *filter(None, [cwd]))
        return ended
