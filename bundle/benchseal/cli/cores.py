"""Check many bundles on all cores."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

FEWEST = 12
"""With fewer bundles, starting the processes takes longer than they save."""


def on_all_cores(check: Callable[[Path], T], bundles: Sequence[Path]) -> list[T]:
    """Give each bundle's result, in order, or raise the first one's error. `check` must pickle."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if cores < 2 or len(bundles) < FEWEST:
        return [check(bundle) for bundle in bundles]

    import multiprocessing
    import signal
    from concurrent.futures import ProcessPoolExecutor

    workers = min(cores, len(bundles) // 4, 61)  # Windows allows no more.
    # A fork would copy the locks of the caller's threads. Ctrl-C is for the caller to report.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        try:
            return list(pool.map(check, bundles))
        finally:
            pool.shutdown(cancel_futures=True)
