"""An open sandbox: what is the same under every back end."""

import os
import select
import stat
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from benchseal.errors import CannotProceed
from benchseal.locations import cache_folder
from benchseal.protocols.shared.testbed import TIMEOUT_SECONDS
from benchseal_runners.host.conda import open_to_all
from benchseal_runners.host.disk import remove_tree
from benchseal_runners.sandbox.backend import NOBODY, Backend, Command, Limits, Running, give_to
from benchseal_runners.sandbox.folder import Space, TaskFolder, is_relative_name
from benchseal_runners.sandbox.space import OVER_QUOTA, SpaceWatch, quota_notice, with_file_limit

OUTPUT_LIMIT = 2**20
KILL_SECONDS = 120
LOOK_SECONDS = 0.1
"""Between two looks at a command's use of the disk."""


@dataclass(frozen=True)
class Finished:
    exit_code: int | None
    """None if the time ran out. A signal gives 128 plus its number."""
    output: bytes
    """Standard output and error as they came; beyond the limit, their start and their end."""
    dropped: int
    duration_ms: int
    over_quota: bool = False

    @property
    def timed_out(self) -> bool:
        return self.exit_code is None

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")


class CappedOutput:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept = bytearray()
        self.dropped = 0

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if (excess := len(self._kept) - self._limit) > 0:
            del self._kept[self._limit // 2 : self._limit // 2 + excess]
            self.dropped += excess

    def __bytes__(self) -> bytes:
        gap = b"\n[%d bytes of output left out]\n" % self.dropped if self.dropped else b""
        return bytes(self._kept[: self._limit // 2] + gap + self._kept[self._limit // 2 :])

    def fill(self, source: IO[bytes], deadline: float | None = None) -> None:
        """Read until the end of the output, or until the deadline."""
        readable = select.poll()
        readable.register(source, select.POLLIN)
        while (left := 60 if deadline is None else deadline - time.monotonic()) > 0:
            if readable.poll(1000 * min(left, 60)):
                if not (chunk := os.read(source.fileno(), 2**16)):
                    return
                self.add(chunk)


class SandboxProcess:
    """A confined command that is still running. Leaving it as a context kills it and all that it started."""

    def __init__(self, running: Running, closed: threading.Event) -> None:
        self.stdin = running.stdin
        self.stdout = running.stdout
        self.tmp = running.tmp
        self._running = running
        self._closed = closed
        self._errors = CappedOutput(2**16)
        self._reader = threading.Thread(target=self._read_errors, daemon=True)
        self._reader.start()

    def _read_errors(self) -> None:
        if self._running.stderr:
            with self._running.stderr as source:
                self._errors.fill(source)

    def as_inside(self, output: bytes) -> bytes:
        """Give the command's output with the same paths under every sandbox. `Sandbox.run` does so itself."""
        return self._running.as_inside(output.decode(errors="surrogateescape")).encode(
            errors="surrogateescape"
        )

    def errors(self) -> str:
        if self._running.ended.done():
            self._reader.join(5)
        return bytes(self._errors).decode(errors="replace")

    def wait(self, timeout: float | None = None) -> int | None:
        """The exit code, or None while it runs. An end that was not the command's own doing is an error."""
        done = futures.wait([self._running.ended], timeout).done
        if self._closed.is_set():
            raise CannotProceed("The sandbox was closed while a command ran in it.")
        return self._running.ended.result() if done else None

    def kill(self) -> None:
        """Returns when none of its processes is left."""
        self._running.kill()
        if not futures.wait([self._running.ended], KILL_SECONDS).done:
            raise CannotProceed(f"A sandbox was still there {KILL_SECONDS} s after it was killed.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.kill()
        finally:
            self.stdout.close()
            with suppress(BrokenPipeError):
                self.stdin.close()
        if self.tmp:
            remove_tree(self.tmp)


class Sandbox:
    """Runs commands in isolation, from any thread. Each gets a fresh sandbox, and shares only its mounts."""

    def __init__(self, backend: Backend, limits: Limits, scratch: Path) -> None:
        self.record = backend.record(limits)
        self.relocates = backend.relocates
        self._backend = backend
        self._limits = limits
        self._scratch = scratch
        self._closed = threading.Event()
        self._changed = threading.Condition()
        self._busy = 0
        self._running: set[Running] = set()

    @contextmanager
    def _while_open(self) -> Iterator[None]:
        """`close` waits for these steps, so that it misses nothing that they make."""
        with self._changed:
            if self._closed.is_set():
                raise CannotProceed("The sandbox is closed.")
            self._busy += 1
        try:
            yield
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    @contextmanager
    def folder(self, name: str) -> Iterator[TaskFolder]:
        if "/" in name or not is_relative_name(name):
            raise CannotProceed(f"{name!r} cannot be the name of a task's folder.")
        with self._while_open():
            parent = Path(tempfile.mkdtemp(dir=self._scratch))
            (parent / name).mkdir()
            (parent / name).chmod(0o755)
        try:
            yield TaskFolder(parent / name, f"/work/{name}")
        finally:
            if not self._closed.is_set():
                remove_tree(parent)

    def start(self, command: Command) -> SandboxProcess:
        return self._start(command, merged=False)

    def run(
        self,
        command: Command,
        timeout: float = TIMEOUT_SECONDS,
        output_limit: int = OUTPUT_LIMIT,
        quota: Space | None = None,
    ) -> Finished:
        """Run a command to its end. It fails if its writable folders together pass `quota`.

        A disk that is full under it raises `MachineFault`, whatever the exit code.
        """
        output = CappedOutput(output_limit)
        writable = [mount.host for mount in command.every_mount if mount.writable]
        with self._start(with_file_limit(command, quota) if quota else command, merged=True) as process:
            began = time.monotonic()
            process.stdin.close()
            watch = SpaceWatch([*writable, *filter(None, [process.tmp])], quota, self._scratch)
            exit_code = _follow(process, output, watch, began + timeout)
            took_ms = round(1000 * (time.monotonic() - began))
            process.kill()
            watch.look()
        if exit_code is None:
            process.wait(0)  # An engine that failed is not a task that ran out of time.
        printed = process.as_inside(bytes(output))
        watch.refuse_a_full_disk(printed)
        if quota and watch.is_over_quota:
            return Finished(OVER_QUOTA, printed + quota_notice(quota), output.dropped, took_ms, True)
        return Finished(exit_code, printed, output.dropped, took_ms)

    def _start(self, command: Command, *, merged: bool) -> SandboxProcess:
        with self._while_open():
            if self.record.backend in ("docker", "bubblewrap") and not os.geteuid():
                _give_to_nobody(command)
            running = self._backend.launch(command, self._limits, self._scratch, merged=merged)
            self._running.add(running)
        running.ended.add_done_callback(lambda _: self._running.discard(running))
        return SandboxProcess(running, self._closed)

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.wait_for(lambda: not self._busy)
        left = list(self._running)
        for running in left:
            with suppress(CannotProceed):
                running.kill()
        futures.wait([running.ended for running in left], KILL_SECONDS)


def _follow(process: SandboxProcess, output: CappedOutput, watch: SpaceWatch, deadline: float) -> int | None:
    """Collect the output and return the exit code; None if the time or the space ran out first."""
    while time.monotonic() < deadline and watch.look():
        # Measuring Gradle's folders takes long enough to slow its tests, so such a look is repeated later.
        pause = min(max(LOOK_SECONDS, 30 * watch.seconds_a_look), 5 * LOOK_SECONDS)
        until = min(deadline, time.monotonic() + pause)
        output.fill(process.stdout, until)
        exit_code = process.wait(max(0, until - time.monotonic()))
        if exit_code is not None:
            output.fill(process.stdout, deadline)
            return exit_code
    return None


def _give_to_nobody(command: Command) -> None:
    """Under root the command runs as nobody, who must own what it writes and may read the cache."""
    for mount in command.every_mount:
        if mount.writable:
            give_to(NOBODY, mount.host)
        elif mount.host.is_relative_to(cache_folder()) and not mount.host.stat().st_mode & stat.S_IROTH:
            open_to_all(mount.host)
