"""The one way to start and stop a process outside a sandbox.

Each dies with all that it started, even if benchseal is killed.
"""

import os
import subprocess
import sys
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

_SUPERVISOR = (sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py")))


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


class Child:
    """A running command. Leaving it as a context stops it and waits. Ctrl-C does not reach it.

    `options` are `Popen`'s. With `grace_seconds` it gets SIGTERM first. With `keeps_daemons`, what it
    started lives on if the command ends by itself. A command that cannot be started exits with 127.
    """

    def __init__(
        self, command: Sequence[str], *, grace_seconds: float = 0, keeps_daemons: bool = False, **options: Any
    ) -> None:
        theirs, ours = os.pipe()
        self._pipe = os.fdopen(ours, "wb", buffering=0)
        rules = (str(theirs), str(grace_seconds), "keep" if keeps_daemons else "kill")
        options = {"stdin": subprocess.DEVNULL, **options}
        try:
            self.process: subprocess.Popen[bytes] = subprocess.Popen(
                [*_SUPERVISOR, *rules, *command], pass_fds=(theirs,), start_new_session=True, **options
            )
            """The supervisor, with the command's streams and exit code. It ends when no process is left."""
        except BaseException:
            self._pipe.close()
            raise
        finally:
            os.close(theirs)

    def stop(self) -> None:
        """Begin to stop it, from any thread."""
        # Closing alone would not do while a forked copy of this process holds the pipe too.
        with suppress(OSError, ValueError), self._pipe:
            self._pipe.write(b"\n")

    def wait(self, timeout: float | None = None) -> int | None:
        """Return the exit code, negative for a signal, or None if the time ran out first."""
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(timeout)
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.process.wait()


def as_in_a_shell(exit_code: int) -> int:
    """Give a signal as 128 plus its number."""
    return exit_code if exit_code >= 0 else 128 - exit_code


class Children:
    """The processes of one stage. Leaving this context kills what still runs. Any thread may start one."""

    def __init__(self) -> None:
        self._running: set[Child] = set()
        self._closed = False
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            for child in self._running:
                child.stop()

    @contextmanager
    def start(self, command: Sequence[str], **options: Any) -> Iterator[Child]:
        """Start a `Child`, which the end of either context stops."""
        with self._lock:
            if self._closed:
                raise CannotProceed("The run is stopping.")
            child = Child(command, **options)
            self._running.add(child)
        try:
            with child:
                yield child
        finally:
            with self._lock:
                self._running.remove(child)

    def run(
        self,
        command: Sequence[str],
        *,
        timeout: float | None,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Ended:
        """Run a command to its end or its timeout. The log is standard output and standard error together.

        A failure on a full disk is the machine's, and raises `CannotProceed`. The log's own space is given
        back first, so a flood of output is not taken for one.
        """
        with tempfile.TemporaryFile() as log:
            with self.start(command, cwd=cwd, env=env, stdout=log, stderr=log) as child:
                exit_code = child.wait(timeout)
            ended = Ended(exit_code, read_log(log))
        if exit_code != 0:
            require_room(Path(tempfile.gettempdir()), *filter(None, [cwd]))
        return ended
