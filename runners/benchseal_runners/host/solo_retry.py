"""A second try, alone, for work that may have failed only because other work took the processor.

Some tests have time limits of their own: `javascript/parallel-letter-frequency` must start 50 threads in 5 s.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class SoloRetry:
    """Retries failed work while nothing else runs. The threads of one pool do all their work through it."""

    def __init__(self, jobs: int, turns: int | None = None) -> None:
        """`jobs` threads share it, and `tries` runs the work of at most `turns` of them at once."""
        self._jobs = jobs
        self._turns = threading.Semaphore(turns or jobs)
        self._entry_lock = threading.Lock()
        self._changed = threading.Condition()
        self._running = 0

    @contextmanager
    def together(self) -> Iterator[None]:
        with self._entry_lock, self._changed:
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Wait until nothing else runs, and let nothing else start."""
        with self._entry_lock:
            with self._changed:
                self._changed.wait_for(lambda: not self._running)
            yield

    def tries(self, work: Callable[[], T], failed: Callable[[T], bool]) -> list[T]:
        """Run the work, and again alone if it failed. Returns one outcome or two; the last one counts."""
        with self._turns, self.together():
            first = work()
        if self._jobs == 1 or not failed(first):
            return [first]
        with self.alone():
            return [first, work()]
