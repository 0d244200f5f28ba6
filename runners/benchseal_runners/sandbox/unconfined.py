"""`sandbox = "none"`: for a throwaway container, in which no real back end can start."""

import subprocess
from pathlib import Path

from benchseal.protocols.shared.testbed import SandboxRecord
from benchseal_runners.host.children import Child, as_in_a_shell
from benchseal_runners.host.conda import Environment
from benchseal_runners.host.quotas import cores
from benchseal_runners.sandbox.backend import Backend, Command, Limits, Running, in_background
from benchseal_runners.sandbox.relocation import LINKS_DESCRIPTOR, lay_out


class Unconfined(Backend):
    relocates = True

    def describe(self) -> str:
        return "none: code under test can do all that you can"

    def environments(self) -> list[Environment]:
        return []

    def prepare(self) -> None:
        pass

    def record(self, limits: Limits) -> SandboxRecord:
        return SandboxRecord(
            "none", None, {}, min(limits.cpus, cores()), limits.memory_mib, limits.processes, ()
        )

    def launch(self, command: Command, limits: Limits, scratch: Path, *, merged: bool) -> Running:
        layout = lay_out(command, scratch, {})
        with_links = ["/bin/bash", "--norc", "-c", f'exec "$@" {LINKS_DESCRIPTOR}<"$0"', str(layout.private)]
        child = Child(
            [*with_links, *layout.line],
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
            process.stdin,
            process.stdout,
            process.stderr,
            in_background(wait),
            child.stop,
            layout.private,
            layout.as_inside,
        )
