"""The processes around a model: its server, and the user's commands before and after it."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.protocols.shared.model import CommandRan
from benchseal_runners.host.children import Child, as_in_a_shell
from benchseal_runners.host.public_names import public_command
from benchseal_runners.model.transcript import WriteNote
from benchseal_runners.settings.model import ModelSettings

KEPT_LOG_BYTES = 256 * 2**10
GRACE_SECONDS = 15
"""Between SIGTERM and SIGKILL, for a server to release its GPU."""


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
    """A model server that the run started."""

    process: "subprocess.Popen[bytes]"
    output: IO[bytes]

    @property
    def exit_code(self) -> int | None:
        """None while it runs."""
        code = self.process.poll()
        return None if code is None else as_in_a_shell(code)

    @property
    def log(self) -> str:
        return _tail(self.output)

    def require_running(self) -> None:
        if (code := self.exit_code) is not None:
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
    """Run a server for as long as the context lasts. It is gone by the time that `model.after` runs."""
    env = {**os.environ, **(environment or {})}
    with (
        tempfile.TemporaryFile() as output,
        Child(
            command, grace_seconds=GRACE_SECONDS, stdout=output, stderr=output, cwd=folder, env=env
        ) as child,
    ):
        yield Server(child.process, output)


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
        try:
            with Child(["/bin/sh", "-c", command], keeps_daemons=True, stdout=output, stderr=output) as child:
                code = child.wait(seconds)
        finally:
            log = _tail(output)
            took = (time.monotonic_ns() - clock) // 10**6
            note(CommandRan(when, public_command(command), code, took), {"output.log": log})
    how = f"took over {seconds} s (model.startup_seconds)" if code is None else f"ended with exit code {code}"
    return None if code == 0 else CannotProceed(f"model.{when} {how}.", _last_lines(log))
