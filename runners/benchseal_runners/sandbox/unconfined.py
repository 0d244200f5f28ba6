"""`sandbox = "none"`: for a throwaway container, in which neither real back end can start."""

import re
import subprocess
import tempfile
import uuid
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.testbed import SandboxRecord
from benchseal_runners.api import Download
from benchseal_runners.host.children import Child, as_in_a_shell
from benchseal_runners.host.provenance import cores
from benchseal_runners.sandbox.backend import Backend, Command, Limits, Mount, Running, in_background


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
        child = Child(
            line,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merged else subprocess.PIPE,
            cwd=command.folder.path,
        )
        process = child.process
        assert process.stdin and process.stdout

        def wait() -> int:
            with child:
                return as_in_a_shell(process.wait())

        return Running(
            process.stdin, process.stdout, process.stderr, in_background(wait), child.stop, Path(private)
        )
