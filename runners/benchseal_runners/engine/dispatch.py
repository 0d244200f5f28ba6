"""Keep a number of units in flight, and store each as it finishes."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass

from benchseal_runners.api import Runner, StageContext
from benchseal_runners.engine.packing import Packed, Packer


class UnitLost(Exception):
    """The worker that had a unit is gone, so the unit is started again."""


@dataclass(frozen=True)
class Workers:
    submit: Callable[[str], Future[Packed]]
    free: Callable[[int], bool]
    """Whether another unit can start while so many are in flight."""


@contextmanager
def local_workers(runner: Runner, ctx: StageContext, packer: Packer) -> Iterator[Workers]:
    # The runner closes first and kills its units, so that the pool does not wait for them.
    with ThreadPoolExecutor(ctx.stage.jobs) as pool, runner.open(ctx) as do:
        yield Workers(lambda unit: pool.submit(packer.perform, do, unit), lambda busy: busy < ctx.stage.jobs)


def dispatch(
    units: tuple[str, ...], workers: Workers, start: Callable[[str], None], commit: Callable[[Packed], None]
) -> None:
    """Run units on workers, and store each result as it arrives.

    After an error no unit starts, and those in flight are kept. After an interrupt none is kept, since the
    interrupt may have reached its processes and changed its result.
    """
    waiting = deque(units)
    flying: dict[Future[Packed], str] = {}
    errors: list[BaseException] = []
    while flying or (waiting and not errors):
        while waiting and not errors and workers.free(len(flying)):
            unit = waiting.popleft()
            start(unit)
            flying[workers.submit(unit)] = unit
        for future in wait(flying, timeout=1, return_when=FIRST_COMPLETED).done:
            unit = flying.pop(future)
            if (error := future.exception()) is None:
                commit(future.result())
            elif isinstance(error, UnitLost):
                waiting.appendleft(unit)
            else:
                errors.append(error)
    if errors:
        raise errors[0]
