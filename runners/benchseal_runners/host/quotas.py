"""What a container's control groups allow. Its processes see the host's totals all the same."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIP = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")

_MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)
"""For versions 2 and 1: the limit, the use, and the line of memory.stat for what can be given back."""


def _groups(controller: str) -> Iterator[Path]:
    """Yield this process's group and those above it. A container may see only the last."""
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    for line in lines:
        _, controllers, place = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top = GROUPS / controller if controllers else GROUPS
            own = Path(place.lstrip("/"))
            yield from (top / folder for folder in (own, *own.parents))


def _cpu_quotas() -> Iterator[float]:
    for group in _groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            # No quota is `max` in version 2, and -1 in version 1.
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
                if quota > 0:
                    yield quota / period


def _memory_quotas() -> Iterator[tuple[int, int]]:
    """Yield each limit with the bytes that are still free under it."""
    for group in _groups("memory"):
        for limit_file, use_file, reclaimable in _MEMORY_FILES:
            with suppress(OSError, ValueError):
                limit, used = int((group / limit_file).read_text()), int((group / use_file).read_text())
                figures = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                yield limit, max(0, limit - used + int(figures.get(reclaimable, 0)))


def _visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cores() -> int:
    """The cores that this process may use. A part of one counts as whole."""
    return min([_visible_cores(), *map(math.ceil, _cpu_quotas())])


def memory_mib() -> int:
    import psutil  # Every command loads this module, in a plain install too.

    return min([psutil.virtual_memory().total, *(limit for limit, _ in _memory_quotas())]) // 2**20


def free_memory_mib() -> int:
    import psutil

    return min([psutil.virtual_memory().available, *(free for _, free in _memory_quotas())]) // 2**20


def keep_threads_to_the_quota() -> None:
    """Tell torch and numpy, here and in every child. They would start a thread for each core of the host."""
    if cores() < _visible_cores():
        os.environ.setdefault("OMP_NUM_THREADS", str(cores()))
