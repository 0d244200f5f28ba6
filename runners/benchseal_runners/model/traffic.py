"""What the tasks that are put to one endpoint at once have in common."""

import threading
import time

from benchseal.errors import CannotProceed
from benchseal_runners.host.solo_retry import SoloRetry


class Traffic:
    def __init__(self, concurrency: int) -> None:
        self.units = SoloRetry(concurrency)
        self.requests = SoloRetry(concurrency)
        self.failure: CannotProceed | None = None
        """What stopped a request that had the endpoint to itself. The others then need not find out again."""
        self._lock = threading.Lock()
        self._paused_until = 0.0

    def pause(self, seconds: float) -> None:
        """Hold back every task's requests, since a rate limit or an outage holds for all of them."""
        with self._lock:
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    @property
    def pause_left(self) -> float:
        return max(0, self._paused_until - time.monotonic())
