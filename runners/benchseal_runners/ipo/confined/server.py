"""One warm parent for each hash seed, and a fork of it for each job.

A request is `REQUEST` and a job; a reply is `REPLY` and the job's report. No parent reads either, so no job
can find an earlier one's program or value in the memory that it inherits.
"""

import gc
import os
import signal
import struct
import sys
from importlib import import_module

REQUEST = struct.Struct("<III")
"""The hash seed, the seconds of CPU, and the size of the job."""
REPLY = struct.Struct("<i?I")
"""The exit code or the negated signal, whether the time ran out, and the size of the report."""

_LOOK_SECONDS = 0.25


def command(python: str, role: str, *arguments: object) -> list[str]:
    """Not `-I`, which ignores PYTHONHASHSEED."""
    call = f"{role}({', '.join(map(repr, arguments))})"
    return [python, "-s", "-c", f"from {__name__} import {role}; {call}"]


def dispatch(memory_mib: int, filter_hex: str) -> None:
    """Hand each request to the parent for its hash seed, and wait until that has replied."""
    # A parent that compiled these itself would be larger, and slower to fork.
    import_module(f"{__package__}.jobs")
    import_module(f"{__package__}.restraints")
    parents: dict[int, tuple[int, int]] = {}
    while header := os.read(0, REQUEST.size):
        seed = REQUEST.unpack(header)[0]
        if seed not in parents:
            parents[seed] = _start_parent(seed, memory_mib, filter_hex)
        asking, answered = parents[seed]
        os.write(asking, header)
        if not os.read(answered, 1):
            sys.exit(f"The parent for hash seed {seed} ended.")


def _start_parent(seed: int, memory_mib: int, filter_hex: str) -> tuple[int, int]:
    (asked, asking), (answered, answering) = os.pipe(), os.pipe()
    for end in (asked, answering):
        os.set_inheritable(end, True)
    line = command(sys.executable, "serve", seed, memory_mib, filter_hex, asked, answering)
    os.posix_spawn(sys.executable, line, {**os.environ, "PYTHONHASHSEED": str(seed)})
    for end in (asked, answering):
        os.close(end)
    return asking, answered


def serve(seed: int, memory_mib: int, filter_hex: str, asked: int, answering: int) -> None:
    from benchseal_runners.ipo.confined import jobs, programs, restraints

    for name in programs.PLAIN_MODULES:
        import_module(name)
    restrain = restraints.prepare(seed, memory_mib, bytes.fromhex(filter_hex), max(asked, answering))
    jobs.warm_up()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    gc.freeze()
    while header := os.read(asked, REQUEST.size):
        _, seconds, size = REQUEST.unpack(header)
        report = restraints.file_in_memory()
        os.lseek(report, REPLY.size, os.SEEK_SET)
        if not (child := restraints.fork()):
            try:
                job = _read(size)
                jobs.run(job, restrain(seconds, report))
            finally:
                os._exit(1)
        _reply(report, *_await(child, seconds))
        os.write(answering, b".")


def _reply(report: int, code: int, timed_out: bool) -> None:
    """Send the reply in one piece, which wakes its reader once. The report's file has room for `REPLY`."""
    size, sent = max(os.lseek(report, 0, os.SEEK_END), REPLY.size), 0
    os.pwrite(report, REPLY.pack(code, timed_out, size - REPLY.size), 0)
    while sent < size:
        sent += os.sendfile(1, report, sent, size - sent)
    os.close(report)


def _read(size: int) -> bytes:
    job = b""
    while len(job) < size:
        job += os.read(0, size - len(job)) or sys.exit(1)
    return job


def _await(child: int, seconds: int) -> tuple[int, bool]:
    """A job may compute for `seconds`, and sleep as long. Waiting for a busy processor counts as neither."""
    asleep = 0.0
    while True:
        signal.sigtimedwait([signal.SIGCHLD], _LOOK_SECONDS)
        ended, status, usage = os.wait4(child, os.WNOHANG)
        if ended:
            code = os.waitstatus_to_exitcode(status)
            spent = max(usage.ru_utime + usage.ru_stime, asleep)
            return code, code == -signal.SIGXCPU or spent >= seconds
        with open(f"/proc/{child}/stat", "rb") as stat:  # noqa: PTH123
            asleep += _LOOK_SECONDS * (stat.read().rpartition(b")")[2].split()[0] == b"S")
        if asleep >= seconds:
            os.kill(child, signal.SIGKILL)
