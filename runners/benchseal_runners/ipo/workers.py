"""Warm workers in the sandbox. What one reports comes from code under test, so it is only ever data."""

import marshal
import os
import queue
import select
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchseal.errors import CannotProceed
from benchseal.protocols.ipo import budgets, values
from benchseal.protocols.ipo.records import Reason
from benchseal.protocols.shared.testbed import Toolchain
from benchseal_runners.host.quotas import cores
from benchseal_runners.ipo.confined import server
from benchseal_runners.ipo.system_calls import job_filter
from benchseal_runners.sandbox import Sandbox, SandboxProcess, open_sandbox
from benchseal_runners.sandbox.python import INTERPRETER, PYTHON, python_command
from benchseal_runners.settings import SandboxChoice

MAX_EVENTS = 50_000
SILENCE_SECONDS = 600
"""The last-resort timeout. It stops the run and is never a result: it points to the machine, not the job."""
_MARSHAL_VERSION = 4
"""The newest that the sandbox's Python reads. Only jobs travel so, never what a job reports."""


class Failure(NamedTuple):
    """Why a call gave no value."""

    reason: Reason
    detail: str


TIMEOUT = Failure("timeout", "its time ran out")
GIVEN_UP = Failure("not-reached", f"the program had run out of time {budgets.TIMEOUTS} times")


class JobEvent(msgspec.Struct, frozen=True):
    """One line of a job's report. `confined/jobs.py` and `confined/watching.py` say what each field means."""

    value: str | None = None
    within_steps: bool = False
    fault: Failure | None = None
    name: str = ""
    asserts: int = 0
    shown: str | None = None
    begin: int | None = None
    uses_names: bool = False
    turn: int = 0
    skipped: bool = False
    input: str | None = None
    unwritable: str | None = None
    raised: Failure | None = None
    expected: str | None = None
    passed: bool | None = None
    finished: bool = False


_EVENT = msgspec.json.Decoder(JobEvent)


@dataclass(frozen=True)
class JobResult:
    """What one job reported, and how its process ended."""

    events: list[JobEvent]
    timed_out: bool
    code: int

    @property
    def exit_failure(self) -> Failure:
        """Why a job that left its work unfinished ended."""
        if self.timed_out:
            return TIMEOUT
        if self.code < 0:
            return Failure("crash", f"signal {-self.code}")
        return Failure("exit", f"exit code {self.code}")


def python_record() -> Toolchain:
    return Toolchain("python", {"python": PYTHON.version("python")}, PYTHON.sha256)


def default_jobs() -> int:
    """Give the default number of workers.

    Beyond this many, the workers would wait for the one process that feeds them.
    """
    return min(cores(), 8)


class Worker:
    """Does one job at a time, each in a fresh process."""

    def __init__(self, process: SandboxProcess) -> None:
        self._process = process
        self._readable = select.poll()
        self._readable.register(process.stdout, select.POLLIN)

    def run(self, job: Mapping[str, object], seed: int = 0, seconds: int = budgets.CPU_SECONDS) -> JobResult:
        request = marshal.dumps(dict(job), _MARSHAL_VERSION)
        with suppress(BrokenPipeError):  # Reading then tells why.
            self._process.stdin.write(server.REQUEST.pack(seed, seconds, len(request)) + request)
            self._process.stdin.flush()
        code, timed_out, size = server.REPLY.unpack(self._read(server.REPLY.size))
        if not size:
            raise CannotProceed(
                f"A worker could not set up its job's system call filter (exit code {code}).",
                "The IPO pipeline needs a kernel with seccomp filters.",
            )
        events = []
        for line in self._read(size).split(b"\n", MAX_EVENTS)[1:-1]:
            with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                events.append(_EVENT.decode(line))
        if code == -signal.SIGKILL and not timed_out:
            raise CannotProceed(
                "A program was killed from outside, perhaps because the machine ran out of memory.",
                "Try fewer --jobs. Nothing is recorded against the program.",
            )
        return JobResult(events, timed_out, code)

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not self._readable.poll(1000 * SILENCE_SECONDS):
                raise CannotProceed(f"A worker did not answer for {SILENCE_SECONDS} s.")
            if not (chunk := os.read(self._process.stdout.fileno(), min(size - len(data), 2**20))):
                code = self._process.wait(10)
                raise CannotProceed(f"A worker ended with exit code {code}. {self._process.errors()[-1000:]}")
            data += chunk
        return bytes(data)


@contextmanager
def _started(sandbox: Sandbox) -> Iterator[Worker]:
    # With no `__init__.py` beside them, they have the names inside that they have here.
    confined = [path for path in Path(server.__file__).parent.glob("*.py") if path.stem != "__init__"]
    files = {f"benchseal_runners/ipo/confined/{path.name}": path for path in confined}
    files["benchseal/protocols/ipo/values.py"] = Path(values.__file__)
    with sandbox.folder("ipo") as folder:
        for name, path in files.items():
            folder.write(name, path.read_bytes())
        line = server.command(INTERPRETER, "dispatch", budgets.MEMORY_MIB, job_filter().hex())
        with sandbox.start(python_command(folder, line)) as process:
            yield Worker(process)


class Pool:
    """Any thread may borrow a worker. Each is started when it is first needed."""

    def __init__(self, sandbox: Sandbox, size: int) -> None:
        self.size = size
        self._sandbox = sandbox
        self._slots = threading.Semaphore(size)
        self._idle: queue.LifoQueue[tuple[Worker, ExitStack]] = queue.LifoQueue()

    @contextmanager
    def worker(self) -> Iterator[Worker]:
        """Borrow a worker.

        A worker whose borrower fails may be in the middle of a job, so it is not lent again.
        """
        with self._slots, ExitStack() as on_failure:
            try:
                worker, life = self._idle.get_nowait()
            except queue.Empty:
                life = ExitStack()
                worker = life.enter_context(_started(self._sandbox))
            on_failure.push(life)
            yield worker
            on_failure.pop_all()
            self._idle.put((worker, life))

    def close(self) -> None:
        with ExitStack() as ending, suppress(queue.Empty):
            while True:
                ending.push(self._idle.get_nowait()[1])


@contextmanager
def open_pool(choice: SandboxChoice, size: int) -> Iterator[Pool]:
    PYTHON.install()
    with open_sandbox(choice) as sandbox:
        pool = Pool(sandbox, size)
        try:
            yield pool
        finally:
            pool.close()
