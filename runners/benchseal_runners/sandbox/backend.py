"""What is asked of a back end, and what it gives back."""

import os
import subprocess
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.testbed import CPUS, MEMORY_MIB, PROCESSES, SandboxRecord
from benchseal_runners.host.conda import Environment
from benchseal_runners.host.quotas import cores
from benchseal_runners.sandbox.folder import TaskFolder

NOBODY = 65534
STACK_MIB = 8
ENVIRONMENT = {"PATH": "/usr/bin", "HOME": "/tmp", "TMPDIR": "/tmp", "LANG": "C.UTF-8"}


def sandbox_user() -> tuple[int, int]:
    """Give the sandbox's uid and gid.

    They are the user's own, who can then read and remove what a task wrote; but never root's.
    """
    return (os.geteuid(), os.getegid()) if os.geteuid() else (NOBODY, NOBODY)


def give_to(user: int, *folders: Path) -> None:
    """Make a user the owner of folders and all that they hold. No link is followed."""
    subprocess.run(["chown", "-RPh", f"{user}:{user}", "--", *folders], capture_output=True)


class Cores:
    """Hands out the least busy cores, for a back end that limits CPUs by affinity."""

    def __init__(self) -> None:
        self._busy: Counter[int] = Counter()
        self._most = cores()
        self._lock = threading.Lock()

    def take(self, count: int) -> list[int]:
        with self._lock:
            cpus = sorted(os.sched_getaffinity(0), key=lambda cpu: self._busy[cpu])[: min(count, self._most)]
            self._busy.update(cpus)
            return cpus

    def give_back(self, cpus: list[int]) -> None:
        with self._lock:
            self._busy.subtract(cpus)


@dataclass(frozen=True)
class Limits:
    cpus: int = CPUS
    memory_mib: int = MEMORY_MIB
    processes: int = PROCESSES
    tmp_mib: int = 1024


@dataclass(frozen=True)
class Mount:
    host: Path
    inside: str
    writable: bool = False
    """Never for a folder that another task will use, unless the command is benchseal's own."""


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    folder: TaskFolder
    mounts: Sequence[Mount] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    threads: int = 0
    """Allowed on top of the limit of processes."""
    loopback: bool = False
    """Whether its processes connect to each other. Landlock allows that only on request."""
    watches_children: bool = False
    """Whether it reads /proc/CHILD/stat. Landlock allows that only on request."""
    local_ipc: bool = False
    """Whether its processes use /dev/shm and Unix sockets, as `multiprocessing` does. The same holds."""

    def data_mib(self, limits: Limits) -> int:
        """Give the limit for one process's data, which counts a thread's whole stack, used or not."""
        return limits.memory_mib + STACK_MIB * self.threads

    @property
    def every_mount(self) -> list[Mount]:
        """Outer ones first, since one may lie within another."""
        own = Mount(self.folder.path, self.folder.inside, writable=True)
        return sorted([own, *self.mounts], key=lambda mount: mount.inside)

    @property
    def line(self) -> list[str]:
        """The command with exactly its own environment, and no signal ignored because a parent did."""
        variables = [f"{name}={value}" for name, value in {**ENVIRONMENT, **self.env}.items()]
        return ["/usr/bin/env", "--default-signal", "-i", *variables, *self.argv]


@dataclass(frozen=True)
class Running:
    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes] | None
    """None if it is merged into `stdout`."""
    ended: Future[int]
    """The exit code, once no process is left; `CannotProceed` if the back end itself failed."""
    kill: Callable[[], None]
    tmp: Path | None = None
    """The command's /tmp, if that is a folder on the host's disk. The session removes it."""
    as_inside: Callable[[str], str] = str
    """Replaces the host's paths in the command's output with those that a mount would have shown."""


def in_background(wait: Callable[[], int]) -> Future[int]:
    ended: Future[int] = Future()

    def settle() -> None:
        try:
            ended.set_result(wait())
        except Exception as error:
            ended.set_exception(error)

    threading.Thread(target=settle, daemon=True).start()
    return ended


class UnfitEngine(CannotProceed):
    """A Docker engine answers, but is set up so that its containers cannot use a task's folder."""


class Backend(ABC):
    """A way to confine commands. Making one raises `CannotProceed` if this machine does not offer it."""

    relocates = False
    """Whether commands use copies of the toolchains at real paths, as `relocation.py` makes them."""
    scratch_parent: Path | None = None
    """Where task folders go, if not into the cache."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def environments(self) -> list[Environment]:
        """List what must be installed before `prepare`."""

    @abstractmethod
    def prepare(self) -> None: ...

    @abstractmethod
    def record(self, limits: Limits) -> SandboxRecord: ...

    @abstractmethod
    def launch(self, command: Command, limits: Limits, scratch: Path, *, merged: bool) -> Running:
        """Start a command.

        It returns once the sandbox is set up, so that a failed setup is never a task's exit code.
        """

    def sweep(self) -> None:  # noqa: B027
        """Remove what killed sessions left outside their scratch folders, which are gone by now."""
