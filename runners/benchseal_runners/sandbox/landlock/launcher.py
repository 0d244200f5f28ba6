"""Confine one command and be its broker until it ends: `launcher.py ORDER`. `backend.py` is the other end.

The first byte of output is a dot once the command is confined; anything else says why it is not.
The exit code is the command's, as a shell gives it. `host/supervisor.py` then kills what is left.
"""
# ruff: noqa: PTH112, PTH123 (pathlib is slow to import)

import ctypes
import json
import os
import resource
import select
import signal
import socket
import struct
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn, TypedDict

_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_PR_CAP_AMBIENT, _CLEAR_ALL = 47, 4
_COUNT_MS = 5
_LIBC = ctypes.CDLL(None, use_errno=True)


class Order(TypedDict):
    line: list[str]
    folder: str
    links: tuple[str, int]
    """A folder, and the descriptor under which the command has it."""
    channel: tuple[int, int]
    """The descriptors of a socket pair, over which the command gives its filter's listener to the broker."""
    readable: list[str]
    writable: list[str]
    shm: str | None
    loopback: bool
    counted_limit: int | None
    """The most processes and threads, where the kernel cannot count the command's apart."""
    abi: int
    user: int | None
    cpus: list[int]
    limits: dict[int, int]
    asking: str
    allowing: str
    numbers: dict[str, int]
    imports: list[str]
    """The folders of `landlockpy`, `broker` and `census`."""


def _load_filter(code: str, flags: int, numbers: Mapping[str, int]) -> int:
    rows = ctypes.create_string_buffer(bytes.fromhex(code))
    program = struct.pack("HP", len(rows) // 8, ctypes.addressof(rows))
    result = int(_LIBC.syscall(numbers["seccomp"], _SET_FILTER, flags, program))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"seccomp: {os.strerror(ctypes.get_errno())}")
    return result


def _restrict_files(order: Order) -> None:
    """Apply Landlock. No port is allowed: the filter refuses sockets anyway, and the broker makes its own."""
    from landlockpy import AccessFS, Ruleset, fs_for_abi, net_for_abi, scope_for_abi

    abi = order["abi"]
    read = AccessFS.READ_FILE | AccessFS.EXECUTE
    write = fs_for_abi(abi) & ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK | AccessFS.IOCTL_DEV)
    with Ruleset(
        handled_fs=fs_for_abi(abi), handled_net=net_for_abi(abi), scoped=scope_for_abi(abi)
    ) as rules:
        for path in order["readable"]:
            rules.allow_path(path, read | AccessFS.READ_DIR if os.path.isdir(path) else read)
        for path in order["writable"]:
            rules.allow_path(path, write)
        for device in ("null", "zero", "full", "random", "urandom"):
            rules.allow_path(f"/dev/{device}", AccessFS.READ_FILE | AccessFS.WRITE_FILE)
        rules.restrict()


def _become_the_command(order: Order, to_broker: socket.socket) -> NoReturn:
    numbers = order["numbers"]
    os.chdir(order["folder"])
    os.sched_setaffinity(0, order["cpus"])
    with suppress(OSError), open("/proc/self/oom_score_adj", "wb", buffering=0) as rank:
        rank.write(b"1000")  # A host or container that runs out of memory ends this first, and not the run.
    _restrict_files(order)
    _LIBC.prctl(_PR_CAP_AMBIENT, _CLEAR_ALL, 0, 0, 0)
    if (user := order["user"]) is not None:
        for stream in (0, 1, 2):  # Otherwise it could not open /dev/stderr.
            os.fchown(stream, user, user)
        os.setgroups([])
        os.setresgid(user, user, user)
        os.setresuid(user, user, user)
    for limit, wanted in order["limits"].items():
        ceiling = resource.getrlimit(int(limit))[1]
        resource.setrlimit(int(limit), (wanted if ceiling < 0 else min(wanted, ceiling),) * 2)
    # Landlock's ABI 2 came with Linux 5.19, as did the flag that keeps a signal from repeating a call.
    listener = _load_filter(order["asking"], _NEW_LISTENER | _WAIT_KILLABLE * (order["abi"] > 1), numbers)
    socket.send_fds(to_broker, [b"."], [listener])
    os.close(listener)
    _load_filter(order["allowing"], 0, numbers)
    os.write(1, b".")
    os.execve(order["line"][0], order["line"], {})


def main(order: Order) -> int:
    sys.path += order["imports"]
    from broker import Broker
    from census import Census

    ours, theirs = (socket.socket(fileno=os.dup(end)) for end in order["channel"])
    for end in order["channel"]:
        os.close(end)
    links, descriptor = order["links"]
    os.dup2(os.open(links, os.O_PATH), descriptor)
    if not (command := os.fork()):
        _become_the_command(order, theirs)
    ended = os.pidfd_open(command)
    if (user := order["user"]) is not None:
        # As that user we may read the command's memory. Our real user stays root, so it cannot signal us.
        os.setegid(user)
        os.seteuid(user)
    if ours.fileno() in select.select([ours.fileno(), ended], [], [])[0]:
        # A peek leaves the listener in the channel, which the supervisor holds. So a process that outlives
        # the command waits in its call until it is killed, and has no failure to print.
        (listener,) = struct.unpack("i", ours.recvmsg(1, socket.CMSG_LEN(4), socket.MSG_PEEK)[1][0][2])
        broker = Broker(listener, order["numbers"], order["writable"], order["shm"], order["loopback"])
        limit = order["counted_limit"]
        census = Census(limit) if limit else None
        events = select.poll()
        events.register(listener, select.POLLIN)
        events.register(ended, select.POLLIN)
        while (ready := events.poll(_COUNT_MS if census else None)) in ([], [(listener, select.POLLIN)]):
            if ready:
                broker.answer()
            if census and census.is_over():
                os.kill(command, signal.SIGKILL)
                print(f"\nbenchseal: stopped at more than {limit} processes and threads", file=sys.stderr)
                break
    code = os.waitstatus_to_exitcode(os.waitpid(command, 0)[1])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    try:
        with open(sys.argv[1]) as file:
            given: Order = json.load(file)
        sys.exit(main(given))
    except OSError as error:
        sys.exit(str(error))
