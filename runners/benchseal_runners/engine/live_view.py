"""Progress on standard error: a line for each finished unit, the running figures, and the units in flight.

A terminal gets the last two as a block that is redrawn. A log gets plain lines.
"""

import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stderr
from typing import TextIO, cast

from rich.console import Console, Group, RenderableType
from rich.file_proxy import FileProxy
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from benchseal.console import inert, say
from benchseal.format.text import duration, one_line
from benchseal_runners.api import UnitReport
from benchseal_runners.engine.tally import Tally
from benchseal_runners.host.activity import Activity

MAX_SHOWN = 8
"""Units in flight that are listed; those that have run longest."""
SILENCE_SECONDS = 60
"""After this long without a line, a log is told what is running."""


def _since(began: float) -> str:
    return duration(round(1000 * (time.monotonic() - began)))


class LiveView:
    """One stage's progress. One thread calls `start` and `finish`; another draws."""

    def __init__(self, label: str, units: Collection[str], earlier: Collection[UnitReport]) -> None:
        self._label = label
        self._width = min(40, max(map(len, units), default=0))
        self._tally = Tally(len(units) + len(earlier), earlier)
        self._flying: dict[str, Activity] = {}
        self._began = self._last_line = time.monotonic()
        self.console: Console | None = None

    def start(self, unit: str) -> Activity:
        self._flying[unit] = Activity()
        return self._flying[unit]

    def finish(self, unit: str, report: UnitReport) -> None:
        took = _since(self._flying.pop(unit).began)
        warning = self._tally.add(report, time.monotonic() - self._began)
        if report.is_listed:
            head = f"{self._count} {one_line(unit):{self._width}}  {took:>11}  "
            self._print(inert(head), inert(one_line(report.verdict)), report.passed)
        if warning:
            say(warning)

    def update(self) -> None:
        """Count a step that was never started here, and has no verdict."""
        self._tally.add(UnitReport(), time.monotonic() - self._began)

    @property
    def _count(self) -> str:
        total = str(self._tally.total)
        return f"[{self._tally.done:{len(total)}}/{total}]"

    @property
    def _status(self) -> str:
        return self._tally.status(time.monotonic() - self._began)

    def _print(self, head: str, verdict: str, passed: bool | None) -> None:
        if self.console:
            colour = "" if passed is None else "green" if passed else "red"
            self.console.print(Text.assemble(head, (verdict, colour)))
        else:
            self._log(head + verdict)

    def _log(self, line: str) -> None:
        self._last_line = time.monotonic()
        say(" | ".join(filter(None, (line, self._status))))

    def _in_flight(self) -> list[tuple[str, str, str]]:
        flying = list(self._flying.items())
        rows = [(inert(one_line(unit)), _since(one.began), one.doing) for unit, one in flying]
        more = [(f"and {len(rows) - MAX_SHOWN} more", "", "")] if len(rows) > MAX_SHOWN else []
        return rows[:MAX_SHOWN] + more

    def block(self) -> RenderableType:
        """Draw the bar, the figures and the units in flight."""
        bar = Table.grid(padding=(0, 1))
        bar.add_row(
            Text(self._label, "bold"), ProgressBar(self._tally.total, self._tally.done, 30), self._count
        )
        units = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
        for row in self._in_flight():
            units.add_row(*(Text(cell, "dim", no_wrap=True) for cell in row))
        status = self._status
        return Group("", bar, *([Text(f"  {status}")] if status else []), units)

    def log_while_silent(self, done: threading.Event) -> None:
        while not done.wait(max(0, self._last_line + SILENCE_SECONDS - time.monotonic())):
            if time.monotonic() >= self._last_line + SILENCE_SECONDS:
                listed = (
                    f"{unit} ({took}, {what})" if took else unit for unit, took, what in self._in_flight()
                )
                self._log(f"{self._count} {self._label}: {', '.join(listed) or 'working'}")

    @property
    def heading(self) -> str:
        done, total = self._tally.done, self._tally.total
        return f"{self._label}: {total - done:,} to do" + (f", {done:,} done earlier" if done else "")


class _AboveTheBlock(FileProxy):
    """Standard error while the block is drawn. Without an encoding, click would write around it."""

    encoding = "utf-8"


@contextmanager
def live_view(label: str, units: Collection[str], earlier: Collection[UnitReport] = ()) -> Iterator[LiveView]:
    """Show the progress of `units`. `earlier` are the stage's units that an earlier session finished."""
    view = LiveView(label, units, earlier)
    say(view.heading)
    console = Console(file=sys.stderr, soft_wrap=True, highlight=False, markup=False, emoji=False)
    # FORCE_COLOR makes rich take a log for a terminal.
    with _drawn(view, console) if sys.stderr.isatty() and console.is_interactive else _logged(view):
        yield view


@contextmanager
def _drawn(view: LiveView, console: Console) -> Iterator[None]:
    view.console = console
    live = Live(
        get_renderable=view.block,
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    with live, redirect_stderr(cast(TextIO, _AboveTheBlock(console, sys.stderr))):
        yield


@contextmanager
def _logged(view: LiveView) -> Iterator[None]:
    done = threading.Event()
    thread = threading.Thread(target=view.log_while_silent, args=(done,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
