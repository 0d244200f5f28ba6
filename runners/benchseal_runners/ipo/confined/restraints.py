"""Isolate the jobs within a sandbox: each may read and compute, and can leave nothing behind.

A filter of system calls, from `ipo/system_calls.py`, refuses the rest.
"""

import ctypes
import os
import random
import resource
import sys
import time
from collections.abc import Callable

REPORT = 3
"""The only descriptor of a job that leads anywhere."""
REPORT_BYTES = 2**25

_SET_DUMPABLE, _SET_SECCOMP, _SET_NO_NEW_PRIVS, _MODE_FILTER = 4, 22, 38, 2

_CLOCK_SHIFT_SECONDS = 400 * 86400 + 3661.5
_FILTER_ROW_BYTES = 8
_LIBC = ctypes.PyDLL(None, use_errno=True)


def file_in_memory() -> int:
    """This Python was built without `os.memfd_create`."""
    return int(_LIBC.memfd_create(b"report", 0))


def fork() -> int:
    """Fork without `os.fork`'s handlers, which reseed `random` and reset the locks of threads.

    A parent has no threads, and each page that a handler writes to would have to be copied for every job.
    """
    child: int = _LIBC.fork()
    if child < 0:
        sys.exit(f"fork failed: {os.strerror(ctypes.get_errno())}")
    return child


class _Filter(ctypes.Structure):
    _fields_ = (("rows", ctypes.c_ushort), ("code", ctypes.c_char_p))


def _shift_clock(seed: int) -> None:
    """Processes that run in the same second would otherwise agree on a value that rests on the date."""
    real = time.time
    time.time = lambda: real() + seed * _CLOCK_SHIFT_SECONDS
    time.time_ns = lambda: int(time.time() * 10**9)
    if seed:
        # Without its C half, `datetime` asks `time.time`.
        sys.modules["_datetime"] = None  # type: ignore[assignment]


def prepare(seed: int, memory_mib: int, code: bytes, kept: int) -> Callable[[int, int], int]:
    """Restrain a parent, which keeps no descriptor above `kept`, and give the function that restrains a job.

    Each fork calls that with its seconds of CPU and its report. `code` is the compiled filter.
    """
    prctl = _LIBC.prctl
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]

    def control(option: int, value: int, address: int = 0) -> None:
        if prctl(option, value, address, 0, 0):
            sys.exit(f"prctl({option}) failed: {os.strerror(ctypes.get_errno())}")

    control(_SET_DUMPABLE, 0)
    control(_SET_NO_NEW_PRIVS, 1)
    resource.setrlimit(resource.RLIMIT_AS, (memory_mib * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_FSIZE, (REPORT_BYTES,) * 2)
    _shift_clock(seed)
    random.seed(seed)
    program = _Filter(len(code) // _FILTER_ROW_BYTES, code)
    os.closerange(kept + 1, 128)
    nothing = os.open(os.devnull, os.O_RDWR)

    def restrain(seconds: int, report: int) -> int:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
        for descriptor in (0, 1, 2):
            os.dup2(nothing, descriptor)
        os.dup2(report, REPORT)
        os.closerange(REPORT + 1, max(kept, nothing, report) + 1)
        control(_SET_SECCOMP, _MODE_FILTER, ctypes.addressof(program))
        return REPORT

    return restrain
