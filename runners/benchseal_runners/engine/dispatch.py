"""Keep a number of units in flight, and store each as it finishes."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from benchseal_runners.host.activity import Activity, reporting_to

T = TypeVar("T")


class UnitLost(Exception):
    """The worker that had a unit is gone, so the unit is started again."""


@dataclass(frozen=True)
class Workers(Generic[T]):
    submit: Callable[[str, Activity], Future[T]]
    free: Callable[[int], bool]
    """Whether another unit can start while so many are in flight."""


@contextmanager
def local_workers(opened: AbstractContextManager[Callable[[str], T]], jobs: int) -> Iterator[Workers[T]]:
    """Do units in threads of this process, with the function that `opened` gives."""
    # `opened` closes first and kills its units, so that the pool does not wait for them.
    with ThreadPoolExecutor(jobs) as pool, opened as do:

        def perform(unit: str, activity: Activity) -> T:
            with reporting_to(activity):
                return do(unit)

        yield Workers(lambda unit, activity: pool.submit(perform, unit, activity), lambda busy: busy < jobs)


def dispatch(
    units: tuple[str, ...],
    workers: Workers[T],
    start: Callable[[str], Activity],
    commit: Callable[[str, T], None],
) -> None:
    """Run units on workers, and store each result as it arrives.

    After an error no unit starts, and those in flight are kept. After an interrupt none is kept, since the
    interrupt may have reached its processes and changed its result.
    """
    waiting = deque(units)
    flying: dict[Future[T], str] = {}
    errors: list[BaseException] = []
    while flying or (waiting and not errors):
        while waiting and not errors and workers.free(len(flying)):
            unit = waiting.popleft()
            flying[workers.submit(unit, start(unit))] = unit
        for future in wait(flying, timeout=1, return_when=FIRST_COMPLETED).done:
            unit = flying.pop(future)
            if (error := future.exception()) is None:
                commit(unit, future.result())
            elif isinstance(error, UnitLost):
                waiting.appendleft(unit)
            else:
                errors.append(error)
    if errors:
        raise errors[0]
