"""The running figures of a stage, and the lines that state them. It reads no clock and prints nothing."""

from collections import deque
from collections.abc import Iterable

from benchseal.analysis.speed import Speed, speed_of
from benchseal.format.text import duration, percent
from benchseal.protocols.shared.model_use import cost, dollars
from benchseal_runners.api import Trouble, UnitReport

TROUBLE_TIMES = 3
TROUBLE_WITHIN = 5
"""A trouble gets one warning, once it has met `TROUBLE_TIMES` of the last so many units."""


class Tally:
    """The score and the cost include the units of earlier sessions. Speed and time left are this one's."""

    def __init__(self, total: int, earlier: Iterable[UnitReport] = ()) -> None:
        self.total = total
        self.done = 0
        self._scored = self._passed = 0
        self._cost: int | None = None
        self._speed = Speed()
        self._recent: deque[Trouble | None] = deque(maxlen=TROUBLE_WITHIN)
        self._warned: set[Trouble] = set()
        for report in earlier:
            self._count(report)
        self._done_before = self.done
        self._last_end = 0.0

    def _count(self, report: UnitReport) -> None:
        self.done += 1
        if report.passed is not None:
            self._scored += 1
            self._passed += report.passed
        if report.prices:
            self._cost = (self._cost or 0) + sum(cost(report.prices, one) for one in report.exchanges)

    def add(self, report: UnitReport, elapsed: float) -> str | None:
        """Count a unit that ended `elapsed` seconds into this session. Returns a warning, if one is due."""
        self._count(report)
        self._last_end = elapsed
        self._speed += speed_of((exchange, None) for exchange in report.exchanges)
        self._recent.append(trouble := report.trouble)
        if trouble is None or trouble in self._warned or self._recent.count(trouble) < TROUBLE_TIMES:
            return None
        self._warned.add(trouble)
        share = f"{self._recent.count(trouble)} of the last {len(self._recent)} tasks"
        return f"Warning: {share} {trouble.what}. {trouble.advice}"

    def status(self, elapsed: float) -> str:
        """Give the score, speed, cost and time left, as far as they are known."""
        parts = []
        if self._scored:
            parts.append(
                f"{self._passed:,} of {self._scored:,} passed ({percent(self._passed, self._scored)})"
            )
        parts.append(str(self._speed.per_second()))
        if self._cost is not None:
            parts.append(dollars(self._cost))
        if self._done_before < self.done < self.total:
            each = self._last_end / (self.done - self._done_before)
            # It counts down between two units, but no further than to the units that are yet to start.
            waited, expected = elapsed - self._last_end, each * (self.total - self.done)
            left = expected - min(each, waited)
            # A unit that has taken longer than all were expected to shows that the estimate is no good.
            if left >= 1 and waited <= expected:
                parts.append(f"about {duration(round(1000 * left))} left")
        return ", ".join(filter(None, parts))
