"""Hand each unit to one admitted worker, so that the journal knows of every start and every loss."""

import dataclasses
import logging
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import distributed

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.explaining import explain
from benchseal_runners.api import Runner, Stage, StageContext
from benchseal_runners.engine.dask_worker import Assignment, Session, close_sessions, no_notes, open_stage
from benchseal_runners.engine.dispatch import UnitLost, Workers
from benchseal_runners.engine.packing import Packed
from benchseal_runners.host.activity import Activity
from benchseal_runners.host.provenance import code_sha256
from benchseal_runners.settings import Settings

T = TypeVar("T")

CONNECT_SECONDS = 10
MAX_LOSSES = 3
"""A unit that takes this many workers with it is likely their cause."""


def connect(settings: Settings) -> Any:
    # It would print a traceback for a scheduler that is gone, which gets a message of its own here.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        return distributed.Client(settings.dask.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise CannotProceed(
            "No Dask scheduler answers at dask.scheduler.", "Start `dask scheduler`, and give its address."
        ) from None


def describe_cluster(settings: Settings) -> str:
    with connect(settings) as client:
        return f"a scheduler with {len(client.nthreads())} workers"


@dataclass
class _Worker:
    session: Any
    slots: Any
    """A future of the number of units that it does at once."""
    offered: Mapping[str, float]
    busy: int = 0
    refusal: str | None = None

    @cached_property
    def jobs(self) -> int:
        """Known once the session is open."""
        return int(self.slots.result())


class _Cluster:
    """`free` and `submit` are called from one thread. A worker may join or leave at any time."""

    def __init__(
        self, client: Any, pool: ThreadPoolExecutor, assignment: Assignment, settings: Settings, stage: Stage
    ) -> None:
        self._client = client
        self._pool = pool
        self._assignment = assignment
        self._wait_seconds = settings.dask.wait_seconds
        self._resources = dict(stage.resources)
        self._worker_jobs = stage.worker_jobs
        self._workers: dict[str, _Worker] = {}
        self._losses: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._surveyed = 0.0
        self._next = ""
        self._last_usable = time.monotonic()

    def _present(self) -> Mapping[str, Any]:
        try:
            if self._client.status == "running":
                workers: Mapping[str, Any] = self._client.scheduler_info(n_workers=-1)["workers"]
                return workers
        except OSError:
            pass
        raise CannotProceed("The Dask scheduler is gone.", "Start it again.")

    def _survey(self) -> None:
        present = self._present()
        self._workers = {address: one for address, one in self._workers.items() if address in present}
        for address in present.keys() - self._workers.keys():
            self._admit(address, present[address]["nthreads"], present[address]["resources"])
        for address, worker in self._workers.items():
            if worker.session.status == "error" and not worker.refusal:
                error = worker.session.exception()
                worker.refusal = str(explain(error) or repr(error))
                say(f"The worker {address} is refused. {worker.refusal}")

    def _admit(self, address: str, threads: int, offered: Mapping[str, float]) -> None:
        whole = int(min([threads, *(offered.get(name, 0) // n for name, n in self._resources.items())]))
        if not whole:
            return
        there = partial(self._client.submit, workers=[address], pure=False)
        slots = there(self._worker_jobs, threads) if self._worker_jobs else there(int, whole)
        self._workers[address] = _Worker(there(Session, self._assignment, slots), slots, offered)

    def _share(self, worker: _Worker) -> Mapping[str, float]:
        """Give what one unit holds of a worker's resources. Parts of 1,024 add up without rounding."""
        if not self._worker_jobs:
            return self._resources
        return {name: 1024 * worker.offered[name] // worker.jobs / 1024 for name in self._resources}

    def _idle(self) -> list[str]:
        admitted = (
            (address, one) for address, one in self._workers.items() if one.session.status == "finished"
        )
        return [address for address, worker in admitted if worker.busy < worker.jobs]

    def free(self, busy: int) -> bool:
        if time.monotonic() > self._surveyed + 0.5:
            self._survey()
            self._surveyed = time.monotonic()
        if busy or any(not worker.refusal for worker in self._workers.values()):
            self._last_usable = time.monotonic()
        elif time.monotonic() > self._last_usable + self._wait_seconds:
            needs = "".join(f' with --resources "{name}={n}"' for name, n in self._resources.items())
            raise CannotProceed(
                f"No Dask worker can take a task; {len(self._workers)} were refused.", f"Start one{needs}."
            )
        self._next = min(self._idle(), key=lambda address: self._workers[address].busy, default="")
        if not self._next and not busy:
            time.sleep(0.1)
        return bool(self._next)

    def submit(self, unit: str, activity: Activity) -> Future[Any]:
        activity.doing = f"on {self._next}"
        worker = self._workers[self._next]
        with self._lock:
            worker.busy += 1
        return self._pool.submit(self._perform, self._next, worker, unit)

    def _perform(self, address: str, worker: _Worker, unit: str) -> Any:
        try:
            task = self._client.submit(
                Session.perform,
                worker.session,
                unit,
                workers=[address],
                resources=self._share(worker),
                pure=False,
            )
            while True:
                try:
                    result = task.result(timeout=1)
                except distributed.KilledWorker:
                    break
                except TimeoutError:
                    if task.status == "error":
                        raise
                    if address not in self._present():
                        break
                except distributed.CancelledError:
                    self._present()
                    raise CannotProceed("The Dask scheduler dropped the work.", "See its log.") from None
                else:
                    return result
        finally:
            with self._lock:
                worker.busy -= 1
        task.cancel()
        self._losses[unit] += 1
        if self._losses[unit] >= MAX_LOSSES:
            raise CannotProceed(f"{MAX_LOSSES} workers died while they had {unit}.", "See their logs.")
        say(f"The worker {address} is gone, so {unit} is started again.")
        raise UnitLost


def cluster_workers(runner: Runner, ctx: StageContext) -> AbstractContextManager[Workers[Packed]]:
    """Give the workers for a runner's stage."""
    portable = dataclasses.replace(ctx, note=no_notes)
    return workers_for(
        partial(open_stage, runner.name, runner.settings, portable), runner.settings, ctx.stage
    )


@contextmanager
def workers_for(
    opener: Callable[[int], AbstractContextManager[Callable[[str], T]]], settings: Settings, stage: Stage
) -> Iterator[Workers[T]]:
    """Give the workers for any units. Each worker gets a copy of `opener`, and calls it with its jobs."""
    assignment = Assignment(uuid.uuid4().hex, code_sha256(), opener)
    # The client closes first, which ends the waiting of the pool's threads.
    with ThreadPoolExecutor(len(stage.units)) as pool, connect(settings) as client:
        cluster = _Cluster(client, pool, assignment, settings, stage)
        try:
            yield Workers(cluster.submit, cluster.free)
        finally:
            with suppress(OSError, TimeoutError):
                if client.status == "running":
                    client.run(close_sessions, assignment.token, on_error="ignore", callback_timeout=60)
