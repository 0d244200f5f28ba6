"""`sandbox = "none"`: for a throwaway container, in which neither real back end can start."""

import os
import re
import signal
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.testbed import SandboxRecord
from benchseal_runners.api import Download
from benchseal_runners.host.provenance import cores
from benchseal_runners.sandbox.backend import Backend, Command, Limits, Mount, Running, in_background

# The pipe loses its writer when benchseal dies, and then the whole process group goes.
_INIT = '(read -u {0}; kill -KILL 0) >/dev/null 2>&1 & exec "$@" {0}<&-'


def _link(mount: Mount) -> None:
    """Toolchains have their inside path written into their files, so it has to exist."""
    place = Path(mount.inside)
    if place.resolve() == mount.host.resolve():
        return
    if place.exists() and not place.is_symlink():
        raise CannotProceed(f"Without a sandbox {place} must be a link to {mount.host}.", "Move it away.")
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        fresh = place.with_name(uuid.uuid4().hex)
        fresh.symlink_to(mount.host)
        fresh.replace(place)
    except OSError as error:
        raise CannotProceed(
            f"Without a sandbox {place} must be a link to {mount.host}: {error.strerror}.",
            f"Make {place.parent} writable, or choose a real sandbox.",
        ) from None


class Unconfined(Backend):
    def describe(self) -> str:
        return "none: code under test can do all that you can"

    def downloads(self) -> list[Download]:
        return []

    def prepare(self) -> None:
        pass

    def record(self, limits: Limits) -> SandboxRecord:
        return SandboxRecord(
            "none", None, {}, min(limits.cpus, cores()), limits.memory_mib, limits.processes, ()
        )

    def launch(self, command: Command, limits: Limits, scratch: Path, *, merged: bool) -> Running:
        for mount in command.mounts:
            if not mount.writable:
                _link(mount)
        private = tempfile.mkdtemp(dir=scratch)
        # Tasks run side by side, so what each has to itself cannot be linked. It is renamed in the command.
        own = {mount.inside: str(mount.host) for mount in command.every_mount if mount.writable}
        own["/tmp"] = private
        names = "|".join(map(re.escape, sorted(own, key=len, reverse=True)))
        inside = re.compile(rf"(?<![\w./-])(?:{names})(?![\w.-])")
        line = [inside.sub(lambda found: own[found[0]], word) for word in command.line]
        life_end, life = os.pipe()
        try:
            process = subprocess.Popen(
                ["/bin/bash", "--norc", "-c", _INIT.format(life_end), "init", *line],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merged else subprocess.PIPE,
                cwd=command.folder.path,
                env={},
                pass_fds=(life_end,),
                start_new_session=True,
            )
        finally:
            os.close(life_end)
        assert process.stdin and process.stdout

        def kill() -> None:
            with suppress(ProcessLookupError):
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)

        def wait() -> int:
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            kill()
            code = process.wait()
            os.close(life)
            return code if code >= 0 else 128 - code

        return Running(
            process.stdin, process.stdout, process.stderr, in_background(wait), kill, Path(private)
        )
