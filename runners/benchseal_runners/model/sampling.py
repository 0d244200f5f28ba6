"""A local server's memory and the machine's GPU use, sampled while it works."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

from benchseal.protocols.shared.model import ServerUse
from benchseal_runners.host.gpus import read_gpus
from benchseal_runners.model.processes import Server
from benchseal_runners.model.transcript import WriteNote

INTERVAL_SECONDS = 2
_FORWARDERS = {"ssh", "sshd", "socat", "docker-proxy", "kubectl", "cloudflared", "nginx", "caddy"}
"""They listen on loopback for a server that is elsewhere, so their memory is not the model's."""


class Sample(NamedTuple):
    elapsed_ms: int
    memory_mib: int | None
    gpu_memory_mib: int | None
    gpu_percent: int | None


def _listener(port: int) -> int | None:
    """The process behind a port, if this user may know it."""
    with suppress(psutil.Error):
        for connection in psutil.net_connections("tcp"):
            if connection.status == psutil.CONN_LISTEN and connection.laddr and connection.laddr.port == port:
                return None if psutil.Process(connection.pid).name() in _FORWARDERS else connection.pid
    return None


def _memory_mib(pid: int | None, *, with_root: bool) -> int | None:
    if pid is None:
        return None
    try:
        root = psutil.Process(pid)
        tree = [*([root] if with_root else []), *root.children(recursive=True)]
        return sum(process.memory_info().rss for process in tree) >> 20 if tree else None
    except psutil.Error:
        return None


def _gpus() -> tuple[int | None, int | None]:
    """The memory in use on all GPUs, and their mean load."""
    gpus = read_gpus()
    memory = [gpu.used_mib for gpu in gpus if gpu.used_mib is not None]
    load = [gpu.load_percent for gpu in gpus if gpu.load_percent is not None]
    return sum(memory) if memory else None, sum(load) // len(load) if load else None


def _use(samples: list[Sample], exit_code: int | None) -> ServerUse:
    _, memory, gpu_memory, load = (
        [v for v in column if v is not None] for column in zip(*samples, strict=True)
    )
    mean_load = sum(load) // len(load) if load else None
    return ServerUse(
        len(samples), max(memory, default=None), max(gpu_memory, default=None), mean_load, exit_code
    )


@contextmanager
def sampling(port: int, server: Server | None, note: WriteNote) -> Iterator[None]:
    samples: list[Sample] = []
    done, clock = threading.Event(), time.monotonic_ns()
    pid = server.process.pid if server else _listener(port)

    def sample() -> None:
        elapsed = (time.monotonic_ns() - clock) // 10**6
        samples.append(Sample(elapsed, _memory_mib(pid, with_root=server is None), *_gpus()))

    def watch() -> None:
        while not done.wait(INTERVAL_SECONDS):
            sample()

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        sample()
        rows = [Sample._fields, *(["" if value is None else str(value) for value in row] for row in samples)]
        table = "".join(",".join(row) + "\n" for row in rows)
        log = {"server.log": server.log} if server else {}
        note(_use(samples, server.exit_code if server else None), {"samples.csv": table, **log})
