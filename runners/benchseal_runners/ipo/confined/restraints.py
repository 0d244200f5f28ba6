"""Isolate the jobs within a sandbox: each may read and compute, and can leave nothing behind.

A filter of system calls (seccomp, for x86-64) refuses the rest: files, processes, threads, signals, sockets.
"""

import ctypes
import errno
import os
import random
import resource
import struct
import sys
import time
from collections.abc import Callable

REPORT = 3
"""The only descriptor of a job that leads anywhere."""
REPORT_BYTES = 2**25

# fmt: off
_ALLOWED = {
    "write": 1, "read": 0, "close": 3, "stat": 4, "fstat": 5, "lstat": 6, "lseek": 8, "pread64": 17,
    "newfstatat": 262, "getdents64": 217, "getcwd": 79, "readlink": 89,
    "mmap": 9, "mprotect": 10, "munmap": 11, "brk": 12, "mremap": 25, "futex": 202,
    "rt_sigaction": 13, "rt_sigprocmask": 14, "rt_sigreturn": 15, "restart_syscall": 219,
    "select": 23, "pselect6": 270, "clock_nanosleep": 230, "clock_gettime": 228, "gettimeofday": 96,
    "getpid": 39, "uname": 63, "getrandom": 318, "exit_group": 231,
}
# fmt: on
_OPENAT = 257
_X86_64 = 0xC000003E
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _THIRD_ARGUMENT = 0, 4, 32
_ALLOW, _REFUSE = 0x7FFF0000, 0x50000 | errno.EPERM
_SET_DUMPABLE, _SET_SECCOMP, _SET_NO_NEW_PRIVS, _MODE_FILTER = 4, 22, 38, 2

_CLOCK_SHIFT_SECONDS = 400 * 86400 + 3661.5
_LIBC = ctypes.CDLL(None, use_errno=True)


def file_in_memory() -> int:
    """This Python was built without `os.memfd_create`."""
    return int(_LIBC.memfd_create(b"report", 0))


def _filter() -> bytes:
    """Each row is an operation, the rows to skip if it holds and if not, and its operand."""
    calls = list(_ALLOWED.values())
    rows = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 0, len(calls) + 4, _X86_64),
        (_LOAD, 0, 0, _NUMBER),
        *((_IF_EQUAL, len(calls) - place + 3, 0, call) for place, call in enumerate(calls)),
        (_IF_EQUAL, 0, 2, _OPENAT),
        (_LOAD, 0, 0, _THIRD_ARGUMENT),
        (_IF_ANY_BIT, 0, 1, os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC),
        (_RETURN, 0, 0, _REFUSE),
        (_RETURN, 0, 0, _ALLOW),
    ]
    return b"".join(struct.pack("HBBI", *row) for row in rows)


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


def prepare(seed: int, memory_mib: int) -> Callable[[int, int], int]:
    """Called in a parent. Each fork calls the result with its seconds of CPU and its report."""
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
    code = _filter()
    program = _Filter(len(code) // 8, code)
    nothing = os.open(os.devnull, os.O_RDWR)

    def restrain(seconds: int, report: int) -> int:
        random.seed(seed)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
        for descriptor in (0, 1, 2):
            os.dup2(nothing, descriptor)
        os.dup2(report, REPORT)
        os.closerange(REPORT + 1, 128)
        control(_SET_SECCOMP, _MODE_FILTER, ctypes.addressof(program))
        return REPORT

    return restrain
