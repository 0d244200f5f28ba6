"""Where code under test ran, and what its tests said: the records that several protocols share."""

from collections.abc import Iterable, Iterator
from typing import Literal, get_args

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

Backend = Literal["docker", "bubblewrap", "none"]
BACKENDS: tuple[Backend, ...] = get_args(Backend)

ProtocolLimit = Literal["network", "user", "gpu", "read-only", "cpus", "memory", "processes"]
Limit = Literal[ProtocolLimit, "cpu-affinity", "memory-per-process"]
"""The last two are what bubblewrap, which has no control groups, sets in place of `cpus` and `memory`."""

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


class TestRun(Record, frozen=True):
    __test__ = False

    exit_code: int | None
    """None if the time ran out."""
    duration_ms: Count
    tests: TestInventory

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def outcome(self) -> str:
        return "passed" if self.passed else "timed out" if self.exit_code is None else "failed"


def sandbox_deviations(sandbox: SandboxRecord) -> Iterator[Deviation]:
    if sandbox.backend == "none":
        yield Deviation("sandbox", "lowering", "docker", "none")
        return
    if sandbox.backend != "docker":
        yield Deviation("sandbox", "noted", "docker", sandbox.backend)
    if missing := [limit for limit in get_args(ProtocolLimit) if limit not in sandbox.enforced]:
        yield Deviation("limits", "noted", "all enforced", f"not enforced: {', '.join(missing)}")
    if sandbox.cpus != CPUS:
        yield Deviation("cpus", "noted" if sandbox.cpus < CPUS else "lowering", str(CPUS), str(sandbox.cpus))
    if sandbox.memory_mib != MEMORY_MIB:
        yield Deviation("memory", "lowering", f"{MEMORY_MIB} MiB", f"{sandbox.memory_mib} MiB")
    if sandbox.processes != PROCESSES:
        yield Deviation("processes", "lowering", str(PROCESSES), str(sandbox.processes))


def thread_deviations(tasks: Iterable[str]) -> Iterator[Deviation]:
    for task in sorted(TEST_THREADS.keys() & set(tasks)):
        actual = f"{TEST_THREADS[task]:,} more for the threads that the tests of {task} start"
        yield Deviation("test-threads", "noted", f"{PROCESSES} processes", actual)


def toolchain_deviations(toolchains: Iterable[Toolchain]) -> Iterator[Deviation]:
    """Report each tool whose version is not the protocol's.

    A version meets the protocol's if it only adds further parts, as 21.0.9 does to 21.
    """
    for toolchain in toolchains:
        for tool, version in toolchain.versions.items():
            wanted = PROTOCOL_VERSIONS.get(tool)
            if wanted and not f"{version}.".startswith(f"{wanted}."):
                yield Deviation("toolchain", "noted", f"{tool} {wanted}", f"{tool} {version}")
