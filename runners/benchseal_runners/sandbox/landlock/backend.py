"""Confine with Landlock, seccomp, resource limits and, under root, a user of its own for each command."""

import json
import os
import platform
import pwd
import random
import re
import resource
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import landlockpy

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.testbed import LOOPBACK_LANGUAGES, LandlockRecord, Limit, SandboxRecord
from benchseal_runners.host.children import Child, as_in_a_shell
from benchseal_runners.host.conda import GLIBC, Environment
from benchseal_runners.host.quotas import cores
from benchseal_runners.sandbox import root
from benchseal_runners.sandbox.backend import Backend, Command, Cores, Limits, Running, give_to, in_background
from benchseal_runners.sandbox.folder import TaskFolder
from benchseal_runners.sandbox.landlock import census, launcher
from benchseal_runners.sandbox.relocation import (
    LINKS_DESCRIPTOR,
    lay_out,
    open_folder,
    relocated,
    require_a_plain_path,
)
from benchseal_runners.sandbox.scratch import session_folder

USERS = range(40_000, 60_000)
"""Above the ids that people get, and within the 65,536 that a container with remapped users has."""
SIGNALS_ABI = 6

_SHELLS = ("/bin/sh", "/bin/bash", "/usr/bin/env")
"""A `#!` line names these, and the kernel takes them from the host."""
_GLIBC = ("c", "m", "mvec", "dl", "pthread", "rt", "util", "resolv")
_SYSTEM_FILES = ("/etc/ld.so.cache", "/usr/lib/locale/C.utf8", "/usr/share/zoneinfo")
_NEEDED_IF_SEEN = ("/etc/os-release", "/etc/mime.types")
"""OpenAI's client, within Aider, and Python's `mimetypes` fail if they see these and cannot read them."""
_TOOL_LINKS = {
    "bin/sh": "bash",
    **{f"runtime/{name}": f"../lib/{name}" for name in ("libgcc_s.so.1", "libstdc++.so.6", "libz.so.1")},
}
"""`runtime` has the libraries, besides glibc, that toolchains expect of the system."""
_RUNAWAY = 8192
"""If the count falls behind a command, the kernel stops it once the machine has so many more processes."""
_OPEN_FILES = 4096
"""A JVM that cannot list its descriptors closes every possible one before it starts a program."""


@cache
def _host_files() -> list[str]:
    """List all that a command may read of the host: the C library, and the shells with their libraries."""
    listed = subprocess.run(["ldd", *_SHELLS], capture_output=True, text=True, env={}).stdout
    linked = [Path(path) for path in re.findall(r"(/\S+) \(0x", listed)]
    glibc = [path for one in linked for name in _GLIBC for path in one.parent.glob(f"lib{name}.so.?")]
    wanted = [*map(Path, (*_SHELLS, *_SYSTEM_FILES, *_NEEDED_IF_SEEN)), *linked, *glibc]
    return sorted({str(path) for path in wanted if path.exists()})


@contextmanager
def _own_user() -> Iterator[int | None]:
    """Under root, hold a user id that no account and no other command has. The lock is a socket's name."""
    if os.geteuid():
        yield None
        return
    accounts = {account.pw_uid for account in pwd.getpwall()}
    with socket.socket(socket.AF_UNIX) as lock:
        # At random, because the limit of processes counts those of other containers too.
        for user in random.SystemRandom().sample(USERS, 200):
            with suppress(OSError):
                if user not in accounts:
                    lock.bind(f"\0benchseal-user-{user}")
                    break
        else:
            raise CannotProceed(f"No user id from {USERS.start} to {USERS.stop} is free for a task.")
        yield user


def _tools() -> Path:
    """Give the root's shell and tools, without its C library, which would not match the host's loader."""
    return relocated(root.PACKAGES.install(), None)


def _glibc() -> str:
    return platform.libc_ver()[1]


def _is_at_least(version: str, wanted: str) -> bool:
    return [int(part) for part in re.findall(r"\d+", version)] >= [int(part) for part in wanted.split(".")]


class Landlock(Backend):
    relocates = True
    # Not in the cache: cargo, pytest and Babel read settings from every folder above a task's, such as home.
    scratch_parent = Path("/var/tmp")

    def __init__(self) -> None:
        self._cores = Cores()
        self._abi = 0
        with suppress(OSError):  # A container's own filter may refuse the question.
            self._abi = landlockpy.abi_version()
        if not self._abi:
            raise CannotProceed(
                f"Landlock is not available on this kernel ({platform.release()}).",
                "Landlock needs Linux 5.13 or later, with `landlock` among its security modules.",
            )
        if not _is_at_least(_glibc(), GLIBC):
            raise CannotProceed(
                f"Under Landlock the toolchains need glibc {GLIBC} or later, which this system lacks.",
                "Use an image with Ubuntu 22.04, Debian 12 or anything newer.",
            )
        require_a_plain_path()
        self._try()

    def _try(self) -> None:
        """Confine a shell that does nothing, since a container may forbid any of the steps."""
        with session_folder(self.scratch_parent, "benchseal-") as scratch:
            folder = TaskFolder(Path(tempfile.mkdtemp(dir=scratch)) / "trial", "/work/trial")
            folder.path.mkdir()
            running = self._launch(Command(["/bin/sh", "-c", ":"], folder), Limits(), scratch, {}, True)
            with running.stdin, running.stdout:
                said = running.stdout.read().decode(errors="replace").strip()
            if code := running.ended.result():
                raise CannotProceed(f"Landlock could not start a sandbox: exit {code}, {said}")

    def _enforced(self) -> tuple[Limit, ...]:
        enforced: list[Limit] = ["network", "user", "gpu", "read-only", "files"]
        is_root = not os.geteuid()
        if is_root or self._abi >= SIGNALS_ABI:
            enforced.append("signals")
        enforced += ["cpu-affinity", "memory-per-process"]
        if is_root:
            enforced.append("own-user")
        enforced.append("processes")
        return tuple(enforced)

    def describe(self) -> str:
        lines = [f"Landlock (ABI {self._abi}) and seccomp; files and network are closed"]
        if "signals" not in self._enforced():
            lines.append("Code under test can signal your processes. Root, or Linux 6.12, prevents that.")
        return "\n".join(lines)

    def environments(self) -> list[Environment]:
        return [root.PACKAGES]

    def prepare(self) -> None:
        tools = _tools()
        open_folder(tools / "runtime")
        for name, target in _TOOL_LINKS.items():
            with suppress(FileExistsError):
                (tools / name).symlink_to(target)

    def record(self, limits: Limits) -> SandboxRecord:
        return SandboxRecord(
            backend="landlock",
            image_sha256=None,
            image=root.root_contents(),
            cpus=min(limits.cpus, cores()),
            memory_mib=limits.memory_mib,
            processes=limits.processes,
            enforced=self._enforced(),
            landlock=LandlockRecord(self._abi, _glibc(), LOOPBACK_LANGUAGES),
        )

    def launch(self, command: Command, limits: Limits, scratch: Path, *, merged: bool) -> Running:
        command = replace(command, env={"LD_LIBRARY_PATH": "/usr/runtime", **command.env})
        return self._launch(command, limits, scratch, {"/usr": _tools()}, merged)

    def _launch(
        self, command: Command, limits: Limits, scratch: Path, system: Mapping[str, Path], merged: bool
    ) -> Running:
        layout = lay_out(command, scratch, system)
        shm = layout.private / "shm"
        shm.mkdir()
        asking, allowing, numbers = self._filters(command)
        ours, theirs = socket.socketpair()
        with ours, theirs, ExitStack() as held:
            user = held.enter_context(_own_user())
            cpus = self._cores.take(limits.cpus)
            held.callback(self._cores.give_back, cpus)
            if user is not None:
                scratch.chmod(0o711)
                # Each folder of the session lies in a private one, which its user must own to pass.
                give_to(
                    user, *(one.parent if one.parent.parent == scratch else one for one in layout.writable)
                )
            order = launcher.Order(
                line=layout.line,
                folder=str(command.folder.path),
                links=(str(layout.private), LINKS_DESCRIPTOR),
                channel=(ours.fileno(), theirs.fileno()),
                readable=[*_host_files(), *map(str, layout.readable)],
                writable=list(map(str, layout.writable)),
                shm=str(shm) if command.local_ipc else None,
                loopback=command.loopback,
                counted_limit=limits.processes + command.threads if user is None else None,
                abi=self._abi,
                user=user,
                cpus=cpus,
                limits=self._resource_limits(command, limits),
                asking=asking,
                allowing=allowing,
                numbers=numbers,
                imports=[str(Path(launcher.__file__).parent), str(Path(landlockpy.__file__).parents[1])],
            )
            child = _started(order, scratch, merged)
            release = held.pop_all()
        process, is_stopped = child.process, threading.Event()
        assert process.stdin and process.stdout

        def wait() -> int:
            with release, child:
                code = process.wait()
            if code < 0 and not is_stopped.is_set():
                raise CannotProceed(f"Landlock's launcher was ended from outside, by signal {-code}.")
            return as_in_a_shell(code)

        def kill() -> None:
            is_stopped.set()
            child.stop()

        streams = process.stdin, process.stdout, process.stderr
        return Running(*streams, in_background(wait), kill, layout.private, layout.as_inside)

    def _filters(self, command: Command) -> tuple[str, str, dict[str, int]]:
        try:
            from benchseal_runners.sandbox.landlock.filters import filters
        except RuntimeError as error:
            raise CannotProceed(f"Landlock needs libseccomp: {error}.", "`apt install libseccomp2`") from None
        return filters(
            loopback=command.loopback,
            local_ipc=command.local_ipc,
            watches_children=command.watches_children,
            abi=self._abi,
        )

    def _resource_limits(self, command: Command, limits: Limits) -> dict[int, int]:
        processes = limits.processes + command.threads
        if os.geteuid():
            processes += census.load()[0] + _RUNAWAY
        return {
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_NOFILE: _OPEN_FILES,
            resource.RLIMIT_DATA: command.data_mib(limits) * 2**20,
            resource.RLIMIT_NPROC: processes,
        }


def _started(order: launcher.Order, scratch: Path, merged: bool) -> Child:
    """Start the launcher, and wait until it has confined the command."""
    with tempfile.NamedTemporaryFile("w", dir=scratch) as file:
        json.dump(order, file)
        file.flush()
        child = Child(
            [sys.executable, "-I", "-S", launcher.__file__, file.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merged else subprocess.PIPE,
            pass_fds=order["channel"],
            # Some builds of Python find their own library through it. The command inherits nothing.
            env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
        )
        assert child.process.stdout
        said = os.read(child.process.stdout.fileno(), 1)
    if said != b".":
        with child:
            said += b"".join(filter(None, child.process.communicate()))
        raise CannotProceed(f"Landlock could not start a sandbox: {said.decode(errors='replace').strip()}")
    return child
