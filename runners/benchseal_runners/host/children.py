"""The one way to start and stop a process outside a sandbox.

Each dies with all that it started, even if benchseal is killed.
"""

import math
import os
import select
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from benchseal.errors import CannotProceed
from benchseal_runners.host.disk import require_room
from benchseal_runners.host.supervisor import KILLED_DAEMONS, STOPPED

LOG_BYTES = 2**20

_SUPERVISOR = (sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py")))


@dataclass(frozen=True)
class Ended:
    exit_code: int | None
    """None if the time ran out."""
    log: str
    was_interrupted: bool = False
    """Whether it was stopped from outside, and not by its time limit."""
    killed_daemons: bool = False


class _Log:
    """Keeps all of a short log, and the start and the end of a long one."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._left_out = 0

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if len(self._kept) > 2 * LOG_BYTES:
            self._trim()

    def _trim(self) -> None:
        excess = len(self._kept) - LOG_BYTES
        if excess > 0:
            del self._kept[LOG_BYTES // 2 : LOG_BYTES // 2 + excess]
            self._left_out += excess

    def text(self) -> str:
        self._trim()
        note = f"\n[{self._left_out:,} bytes left out]\n".encode() if self._left_out else b""
        return (self._kept[: LOG_BYTES // 2] + note + self._kept[LOG_BYTES // 2 :]).decode(errors="replace")


class Child:
    """A running command. Leaving it as a context stops it and waits. Ctrl-C does not reach it.

    `options` are `Popen`'s. With `grace_seconds` it gets SIGTERM first. With `keeps_daemons`, what it
    started lives on if the command ends by itself. With the descriptor `notes`, that lives on for the grace,
    and the supervisor says there how it all ended. A command that cannot be started exits with 127.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        grace_seconds: float = 0,
        keeps_daemons: bool = False,
        notes: int = -1,
        **options: Any,
    ) -> None:
        theirs, ours = os.pipe()
        self._pipe = os.fdopen(ours, "wb", buffering=0)
        daemons = "keep" if keeps_daemons else "await" if notes >= 0 else "kill"
        rules = (str(theirs), str(notes), str(grace_seconds), daemons)
        passed = [number for number in (theirs, notes, *options.get("pass_fds", ())) if number >= 0]
        options = {"stdin": subprocess.DEVNULL, **options, "pass_fds": passed}
        try:
            self.process: subprocess.Popen[bytes] = subprocess.Popen(
                [*_SUPERVISOR, *rules, *command], start_new_session=True, **options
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

    def read(self, take: Callable[[bytes], None], timeout: float | None) -> int | None:
        """Hand over its piped output as it comes. Return its exit code, or None if the time ran out first."""
        assert self.process.stdout
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        output = select.poll()
        output.register(self.process.stdout, select.POLLIN)
        while time.monotonic() < deadline:
            if output.poll(1000 * min(1, max(0, deadline - time.monotonic()))):
                chunk = os.read(self.process.stdout.fileno(), 2**16)
                # The supervisor holds the pipe open until it ends.
                if not chunk:
                    return self.process.wait()
                take(chunk)
            elif self.process.poll() is not None and not output.poll(0):
                break
        return self.process.poll()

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
        watch: Callable[[bytes], None] = lambda _chunk: None,
        grace_seconds: float = 0,
    ) -> Ended:
        """Run a command to its end or its timeout. The log is standard output and standard error together.

        `watch` sees all of it, and none of it touches the disk. A failure on a full disk is the machine's,
        and raises `CannotProceed`. With `grace_seconds`, the command has that long to save when it is
        stopped, and so has what it leaves running when it ends.
        """
        log = _Log()

        def take(chunk: bytes) -> None:
            log.add(chunk)
            watch(chunk)

        reading, writing = os.pipe()
        os.set_blocking(reading, False)
        options = {"cwd": cwd, "env": env, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with (
            os.fdopen(reading, "rb", buffering=0) as notes,
            os.fdopen(writing, "wb"),
            self.start(command, grace_seconds=grace_seconds, notes=writing, **options) as child,
        ):
            assert child.process.stdout
            # Closing it only once all are dead keeps a broken pipe from ending them in their own way.
            with child.process.stdout, child:
                exit_code = child.read(take, timeout)
                if exit_code is None:
                    child.stop()
                    child.read(take, grace_seconds)
            note = notes.read(1)
        if exit_code != 0:
            require_room(Path(tempfile.gettempdir()), *filter(None, [cwd]))
        return Ended(exit_code, log.text(), note == STOPPED and exit_code is not None, note == KILLED_DAEMONS)
