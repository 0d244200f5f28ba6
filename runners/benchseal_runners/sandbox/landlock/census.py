"""Count a command's processes and threads, for a user whose RLIMIT_NPROC counts all their others too.

The launcher imports this, so it needs only the standard library.
"""
# ruff: noqa: PTH123, PTH208 (pathlib is slow to import)

import os
import time
from contextlib import suppress


def load() -> tuple[int, int]:
    """Give the number of the machine's processes and threads, and the newest one's id."""
    with open("/proc/loadavg", "rb") as file:
        *_, tasks, newest = file.read().split()
    return int(tasks.partition(b"/")[2]), int(newest)


class Census:
    """Of all that descend from the launcher's supervisor, which adopts every orphan."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._counted = 1
        self._newest = load()[1]
        self._due = time.monotonic() + 1

    def is_over(self) -> bool:
        """Count if enough ids were given out since the last count to pass the limit, and once a second."""
        newest = load()[1]
        if not 0 <= newest - self._newest <= self._limit - self._counted or time.monotonic() > self._due:
            self._counted, self._newest, self._due = _count(), newest, time.monotonic() + 1
        return self._counted > self._limit


def _count() -> int:
    children: dict[int, list[tuple[int, int]]] = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/stat", "rb") as stat:
            fields = stat.read().rpartition(b")")[2].split()
            parent, threads = int(fields[1]), int(fields[17])
            children.setdefault(parent, []).append((int(name), threads))
    total, parents = 0, [os.getppid()]
    while parents:
        for child, threads in children.pop(parents.pop(), ()):
            total += threads
            parents.append(child)
    return total - 1  # The launcher is no part of the command.
