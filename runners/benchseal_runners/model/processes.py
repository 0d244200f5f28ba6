"""The processes around a model: its server, and the user's commands before and after it."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.protocols.shared.model import CommandRan
from benchseal_runners.model.transcript import WriteNote
from benchseal_runners.settings.model import ModelSettings

KEPT_LOG_BYTES = 256 * 2**10


def _tail(log: IO[bytes]) -> str:
    size = os.fstat(log.fileno()).st_size
    # The writer shares this file's position, which `pread` leaves alone.
    text = os.pread(log.fileno(), KEPT_LOG_BYTES, max(0, size - KEPT_LOG_BYTES)).decode(errors="replace")
    return text if size <= KEPT_LOG_BYTES else "[earlier lines left out]\n" + text.partition("\n")[2]


def _last_lines(log: str) -> str:
    lines = [f"  {line[:300]}" for line in log.strip().splitlines()[-12:]]
    return "\n".join(["Its output ends:", *lines]) if lines else "It printed nothing."


@dataclass(frozen=True)
class Server:
    process: "subprocess.Popen[bytes]"
    output: IO[bytes]

    @property
    def log(self) -> str:
        return _tail(self.output)

    def require_running(self) -> None:
        if (code := self.process.poll()) is not None:
            hint = (
                ""
                if code
                else "\nmodel.command must stay in the foreground; model.before can start a daemon."
            )
            raise CannotProceed(
                f"The model server ended with exit code {code}.", _last_lines(self.log) + hint
            )


@contextmanager
def serving(
    command: Sequence[str], folder: Path | None = None, environment: Mapping[str, str] | None = None
) -> Iterator[Server]:
    tether = [sys.executable, "-I", "-S", str(Path(__file__).with_name("tether.py")), *command]
    with (
        tempfile.TemporaryFile() as output,
        # Leaving this closes the pipe and waits. In a session of its own, Ctrl-C does not reach the server.
        subprocess.Popen(
            tether,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd=folder,
            env={**os.environ, **(environment or {})},
            start_new_session=True,
        ) as process,
    ):
        try:
            yield Server(process, output)
        finally:
            # After Ctrl-C, Popen itself would wait only a moment, and `after` needs the server gone.
            process.communicate()


@contextmanager
def before_and_after(settings: ModelSettings, note: WriteNote) -> Iterator[None]:
    """`after` runs whatever happens, even when `before` fails half way."""
    try:
        if settings.before and (failure := _run("before", settings.before, settings.startup_seconds, note)):
            raise failure
        yield
    finally:
        if settings.after and (failure := _run("after", settings.after, settings.startup_seconds, note)):
            say(f"Warning: {failure}")


def _run(
    when: Literal["before", "after"], command: str, seconds: int, note: WriteNote
) -> CannotProceed | None:
    say(f"Running model.{when}.")
    code, clock = None, time.monotonic_ns()
    # A file, not a pipe: a daemon that the command starts may keep its output open.
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            with suppress(subprocess.TimeoutExpired):
                code = process.wait(seconds)
        finally:
            if code is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            log = _tail(output)
            note(CommandRan(when, command, code, (time.monotonic_ns() - clock) // 10**6), {"output.log": log})
    how = f"took over {seconds} s (model.startup_seconds)" if code is None else f"ended with exit code {code}"
    return None if code == 0 else CannotProceed(f"model.{when} {how}.", _last_lines(log))
