"""The training processes, as the runner sees them: one model that generates and takes steps."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from benchseal.errors import CannotProceed
from benchseal.format.records import encode_line
from benchseal_runners.host.children import Child, Children
from benchseal_runners.host.disk import require_room
from benchseal_runners.rlvr.messages import (
    Generate,
    Generated,
    Order,
    Prompt,
    Reply,
    Report,
    Rewards,
    Sampled,
    Saved,
    Setup,
    Supervise,
    Train,
)
from benchseal_runners.training.device import VISIBLE, visible_gpus

ReportT = TypeVar("ReportT", bound=Report)

_REPORT = msgspec.json.Decoder(Report)
_ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
_MPI_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")
_SMALLER = (
    "Lower rlvr.micro_batch or set rlvr.activation_checkpointing, and add --resume. "
    "Fewer rlvr.prompts or rlvr.max_tokens help too, but need a new --out."
)


class Policy:
    """Any failure of a process is the machine's or the settings', and is never recorded as a result."""

    def __init__(self, processes: Sequence[Child], logs: Sequence[Path], readers: ThreadPoolExecutor) -> None:
        self._processes, self._logs, self._readers = processes, logs, readers

    def _send(self, rank: int, order: Order) -> None:
        pipe = self._processes[rank].process.stdin
        assert pipe
        with suppress(BrokenPipeError):  # Reading then tells why.
            pipe.write(encode_line(order))
            pipe.flush()

    def tell_all(self, order: Setup | Supervise | Train) -> None:
        for rank in range(len(self._processes)):
            self._send(rank, order)

    def _receive(self, rank: int) -> Report:
        pipe = self._processes[rank].process.stdout
        assert pipe
        line = pipe.readline()
        if not line.endswith(b"\n"):
            raise self._failure(rank)
        report: Report = _REPORT.decode(line)
        return report

    def _failure(self, rank: int) -> CannotProceed:
        code, log = self._processes[rank].wait(30), self._logs[rank]
        require_room(log.parent)
        lines = [
            line for line in log.read_text(encoding="utf-8", errors="replace").splitlines() if line.strip()
        ]
        last = next((line for line in reversed(lines) if "Error: " in line or "CannotProceed: " in line), "")
        if code == -9 or "out of memory" in last.lower() or "can't allocate memory" in last:
            return CannotProceed(f"Training ran out of memory, or was killed. {last}".strip(), _SMALLER)
        cause = last.rpartition("CannotProceed: ")[2][:500] or f"exit code {code}"
        return CannotProceed(f"Training stopped: {cause}", f"Its log is {log}.")

    def _gather(self, kind: type[ReportT]) -> list[ReportT]:
        """Take one report from each process. The first that fails is named, since the others wait for it."""
        reading = [self._readers.submit(self._receive, rank) for rank in range(len(self._processes))]
        for finished in as_completed(reading):
            finished.result()
        reports: list[ReportT] = [report for future in reading if isinstance(report := future.result(), kind)]
        if len(reports) < len(reading):
            raise CannotProceed(
                f"TRL did not take the steps that were asked for. Its log is {self._logs[0]}."
            )
        return reports

    def generate(self, weights: Path | None, prompts: Sequence[Prompt]) -> list[Reply]:
        """Reply greedily, with the prompts dealt out to the processes."""
        count = len(self._processes)
        for rank in range(count):
            self._send(rank, Generate(str(weights) if weights else None, tuple(prompts[rank::count])))
        shares = self._gather(Generated)
        return [shares[place % count].replies[place // count] for place in range(len(prompts))]

    def rollouts(self) -> Sampled:
        """Wait for the rollouts of the next step."""
        shares = self._gather(Sampled)
        places = tuple(chain.from_iterable(share.places for share in shares))
        return Sampled(places, tuple(chain.from_iterable(share.replies for share in shares)))

    def reward(self, values: Sequence[float]) -> None:
        """Let the step go on, with a value for each of its rollouts."""
        size = len(values) // len(self._processes)
        for rank in range(len(self._processes)):
            self._send(rank, Rewards(tuple(values[rank * size :][:size])))

    def wait_until_saved(self) -> None:
        self._gather(Saved)


def _close(pipe: IO[bytes] | None) -> None:
    with suppress(BrokenPipeError):
        assert pipe
        pipe.close()


def _environment(setup: Setup, rank: int) -> dict[str, str]:
    """Give one process its variables. A lone process has no rank, or accelerate would open a port for it."""
    count = setup.spec.processes
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    env = {name: value for name, value in os.environ.items() if name not in (*place, *_MPI_SIZES)}
    env |= {**_ENVIRONMENT, "OMP_NUM_THREADS": str(setup.threads)}
    if count > 1:
        env |= {name: str(value) for name, value in place.items()}
    if setup.spec.device == "cpu":
        env[VISIBLE] = ""
    elif count == 1:
        [env[VISIBLE]] = visible_gpus(1)  # TRL refuses to train in one process that sees several.
    return env


@contextmanager
def started(setup: Setup, logs: Path) -> Iterator[Policy]:
    """Start the plan's number of training processes. Leaving the context kills them."""
    command = [sys.executable, "-P", "-m", f"{__package__}.trainer"]
    paths = [logs / f"trainer-{rank}.log" for rank in range(setup.spec.processes)]
    with ExitStack() as stack:
        # These close last, when the processes are dead and no thread still reads from them.
        pipes = stack.enter_context(ExitStack())
        readers = stack.enter_context(ThreadPoolExecutor(len(paths)))
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="benchseal-rlvr-"))
        children, processes = stack.enter_context(Children()), []
        for rank, path in enumerate(paths):
            with path.open("wb") as log:
                streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
                child = stack.enter_context(children.start(command, env=_environment(setup, rank), **streams))
            processes.append(child)
            pipes.callback(_close, child.process.stdin)
            pipes.callback(_close, child.process.stdout)
        policy = Policy(processes, paths, readers)
        policy.tell_all(msgspec.structs.replace(setup, scratch=scratch))
        yield policy
