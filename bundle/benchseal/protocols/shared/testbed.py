"""Where code under test ran, and what its tests said: the records that several protocols share."""

from collections.abc import Iterable, Iterator
from typing import Literal, get_args

from msgspec import UNSET, UnsetType

from benchseal.format.claims import Deviation
from benchseal.format.records import Count, Record, Sha256

TIMEOUT_SECONDS = 180
CPUS = 4
MEMORY_MIB = 6144
PROCESSES = 256
TEST_THREADS = {"cpp/bank-account": 1000, "java/bank-account": 1000}
"""Threads that a task's own tests start, allowed on top of PROCESSES.

Linux counts threads as processes, so without this a right solution would fail the more often the faster the
machine starts them.
"""
LOOPBACK_LANGUAGES = ("java",)
"""Gradle talks to the JVM that runs the tests over TCP."""

Backend = Literal["docker", "bubblewrap", "landlock", "none"]
BACKENDS: tuple[Backend, ...] = get_args(Backend)

ProtocolLimit = Literal["network", "user", "gpu", "read-only", "cpus", "memory", "processes"]
Limit = Literal[ProtocolLimit, "cpu-affinity", "memory-per-process", "files", "signals", "own-user"]
"""Without control groups, `cpu-affinity` and `memory-per-process` stand in for `cpus` and `memory`.

The last three are Landlock's, for what the others get from namespaces: no file outside can be read, no
process outside can be signalled, and no other task has the same user.
"""

PROTOCOL_VERSIONS = {
    "python": "3.10.12",
    "go": "1.21.5",
    "node": "20.19.0",
    "rust": "1.90.0",
    "jdk": "21",
    "gradle": "8.7",
    "gcc": "11.4.0",
    "jest": "29.7.0",
    "junit": "5.10.0",
    "assertj": "3.25.1",
    "rxjava": "2.2.12",
    "json": "20190722",
}


class LandlockRecord(Record, frozen=True):
    abi: Count
    """The version of Landlock that the kernel offered."""
    glibc: str
    """The host's, which the toolchains used."""
    loopback: tuple[str, ...]
    """The languages whose tests could connect to ports that they had opened. The others had no socket."""


class SandboxRecord(Record, frozen=True):
    """The three amounts are those asked for. They held only as far as `enforced` says."""

    backend: Backend
    image_sha256: Sha256 | None
    """Of the root's locked packages and layout. None where the code saw the host's own files."""
    image: dict[str, str]
    cpus: Count
    memory_mib: Count
    processes: Count
    enforced: tuple[Limit, ...]
    landlock: LandlockRecord | UnsetType = UNSET

    @property
    def is_closed(self) -> bool:
        """Whether code under test was kept from the host's files and the network."""
        if self.backend == "landlock":
            return {"files", "read-only", "network"} <= set(self.enforced)
        return self.backend != "none"

    def __str__(self) -> str:
        return "no sandbox" if self.backend == "none" else self.backend


class Toolchain(Record, frozen=True):
    language: str
    versions: dict[str, str]
    lock_sha256: Sha256


class TestInventory(Record, frozen=True):
    """The tests by name, as the test tool reported them."""

    __test__ = False

    passed: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()

    @property
    def ran(self) -> int:
        return len(self.passed) + len(self.failed)


class TestRun(Record, frozen=True, omit_defaults=True):
    __test__ = False

    exit_code: int | None
    """None if the time ran out."""
    duration_ms: Count
    tests: TestInventory
    over_quota: bool = False
    """Whether benchseal failed the tests for their use of the disk. No exit code can claim that."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def outcome(self) -> str:
        if self.over_quota:
            return "exceeded the disk quota"
        return "passed" if self.passed else "timed out" if self.exit_code is None else "failed"


def sandbox_deviations(sandbox: SandboxRecord) -> Iterator[Deviation]:
    if sandbox.backend == "none":
        yield Deviation("sandbox", "lowering", "docker", "none")
        return
    if sandbox.backend != "docker":
        yield Deviation("sandbox", "noted" if sandbox.is_closed else "lowering", "docker", sandbox.backend)
    expected = get_args(ProtocolLimit)
    if sandbox.backend == "landlock":
        expected += ("files", "signals")
    if missing := [limit for limit in expected if limit not in sandbox.enforced]:
        yield Deviation("limits", "noted", "", ", ".join(missing))
    if sandbox.cpus != CPUS:
        yield Deviation("cpus", "noted" if sandbox.cpus < CPUS else "lowering", str(CPUS), str(sandbox.cpus))
    if sandbox.memory_mib != MEMORY_MIB:
        yield Deviation("memory", "lowering", f"{MEMORY_MIB} MiB", f"{sandbox.memory_mib} MiB")
    if sandbox.processes != PROCESSES:
        yield Deviation("processes", "lowering", str(PROCESSES), str(sandbox.processes))


def thread_deviations(tasks: Iterable[str]) -> Iterator[Deviation]:
    for task in sorted(TEST_THREADS.keys() & set(tasks)):
        yield Deviation(
            "test-threads",
            "noted",
            str(PROCESSES),
            str(PROCESSES + TEST_THREADS[task]),
            task,
            TEST_THREADS[task],
        )


def toolchain_deviations(toolchains: Iterable[Toolchain]) -> Iterator[Deviation]:
    """Report each tool whose version is not the protocol's.

    A version meets the protocol's if it only adds further parts, as 21.0.9 does to 21.
    """
    for toolchain in toolchains:
        for tool, version in toolchain.versions.items():
            wanted = PROTOCOL_VERSIONS.get(tool)
            if wanted and not f"{version}.".startswith(f"{wanted}."):
                yield Deviation("toolchain", "noted", wanted, version, subject=tool)
