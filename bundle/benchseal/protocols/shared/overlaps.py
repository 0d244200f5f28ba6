"""Check that no more requests were in flight than a run states."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from benchseal.format.evidence import Evidence
from benchseal.format.records import Problem
from benchseal.format.run_folder import Entry, Opened
from benchseal.protocols.shared.model import Abandoned, Exchange, Ready, exchanges_in
from benchseal.protocols.shared.older import was_killed

ROUNDING_MS = 2
"""Each time is rounded on its own."""

_Request = tuple[Exchange, Entry[Any]]


def overlaps(evidence: Evidence[Any, Any, Any], units: Iterable[Entry[Any]]) -> Iterator[Problem]:
    """Find requests of these units, and of the notes, that overlap more than their session allows.

    One unit's requests never overlap. A clock is steady only within a process: sessions follow each other in
    the journal, whatever their times.
    """
    sessions = {event.process for event in evidence.journal if isinstance(event, Opened)}
    allowed: dict[str, int] = defaultdict(lambda: 1)
    for note in evidence.notes:
        if isinstance(note.result, Ready):
            allowed[note.process] = max(allowed[note.process], note.result.at_once)

    by_clock: dict[str, list[_Request]] = defaultdict(list)
    for entry in (*units, *evidence.notes):
        if isinstance(entry.result, Abandoned) and was_killed(entry.result):
            clock = f"the process before note {entry.id}"
        else:
            clock = entry.process if entry.process in sessions else "no session"
        own = [(exchange, entry) for exchange in exchanges_in(entry)]
        by_clock[clock] += own
        if allowed[clock] > 1 and any(_in_excess(own, 1)):
            yield evidence.contradiction("has a request that overlaps another of its own", entry)
    for clock, requests in by_clock.items():
        others = (
            "another" if allowed[clock] == 1 else f"{allowed[clock]} others, more than its concurrency allows"
        )
        for entry in _in_excess(requests, allowed[clock]):
            yield evidence.contradiction(f"has a request that overlaps {others}", entry)


def _in_excess(requests: Iterable[_Request], allowed: int) -> Iterator[Entry[Any]]:
    """Give the record of each request that began while `allowed` others were in flight."""
    ends: list[int] = []
    for exchange, entry in sorted(requests, key=lambda pair: (pair[0].started, pair[0].duration_ms)):
        while ends and ends[0] <= exchange.started + ROUNDING_MS:
            heapq.heappop(ends)
        if len(ends) >= allowed:
            yield entry
        heapq.heappush(ends, exchange.started + exchange.duration_ms)
