"""Run a command, and leave no process behind: `supervisor.py PIPE NOTES GRACE DAEMONS COMMAND...`.

It stops the command when the descriptor PIPE becomes readable, which the system sees to however benchseal
ends, SIGKILL included. It ends as the command did, and writes to the descriptor NOTES whether it stopped the
command or killed what that left behind. `children.py` is the other end.
The command inherits every other descriptor, and each stays open here until all its processes are dead.
"""

import ctypes
import os
import resource
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
CANNOT_START = 127
"""As in a shell."""
STOPPED, KILLED_DAEMONS = b"s", b"k"


class _Family:
    """The command and all its descendants. On Linux an orphan becomes our child, whatever its session."""

    def __init__(self, command: list[str]) -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self.first = subprocess.Popen(command, process_group=0, close_fds=False)

    def reap(self) -> bool:
        """Collect the children that have ended, and say whether any is left."""
        with suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if pid == 0:
                    return True
                if pid == self.first.pid:
                    self.first.returncode = os.waitstatus_to_exitcode(status)
        return False

    def send(self, number: int) -> bool:
        """Signal the command's group and each of our children, and say whether any could be reached.

        A child can change its group at any moment, so it gets the signal by its own id too. Not so SIGTERM:
        many servers take a second one as an order to skip tidying up.
        """
        children = self._groups_of_children()
        if number == signal.SIGTERM:
            children = {pid: group for pid, group in children.items() if group != self.first.pid}
        reached = False
        for target in (-self.first.pid, *children):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(target, number)
                reached = True
        return reached

    def _groups_of_children(self) -> dict[int, int]:
        if sys.platform != "linux" or not self.reap():
            return {}
        found = {}
        for name in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208 (pathlib is slow to import)
            with suppress(OSError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
                _state, parent, group, *_ = stat.read().rpartition(b")")[2].split()
                if int(parent) == os.getpid():
                    found[int(name)] = int(group)
        return found

    def stop(self, grace_seconds: float) -> None:
        """Kill them all, after SIGTERM and a wait if there is a grace."""
        deadline = time.monotonic() + grace_seconds
        if grace_seconds:
            self.send(signal.SIGTERM)
        while time.monotonic() < deadline and (self.reap() or self.send(0)):
            time.sleep(0.02)
        while self.send(signal.SIGKILL) and self.reap():
            time.sleep(0.002)
        self.reap()


def main(pipe: int, notes: int, grace_seconds: float, daemons: str, command: list[str]) -> None:
    os.set_inheritable(pipe, False)
    if notes >= 0:
        os.set_inheritable(notes, False)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    try:
        family = _Family(command)
    except OSError as error:
        print(f"benchseal: {command[0]} cannot be started: {error.strerror}", file=sys.stderr)
        sys.exit(CANNOT_START)
    events = select.poll()
    events.register(pipe, select.POLLIN)
    events.register(signals, select.POLLIN)

    def is_told_to_stop(milliseconds: int | None) -> bool:
        ready = dict(events.poll(milliseconds))
        return pipe in ready or (signals in ready and signal.SIGTERM in os.read(signals, 4096))

    note = b""
    while not note and family.reap() and family.first.returncode is None:
        note = STOPPED if is_told_to_stop(None) else b""
    deadline = time.monotonic() + grace_seconds
    while not note and daemons == "await" and (family.reap() or family.send(0)):
        if is_told_to_stop(20):
            note = STOPPED
        elif time.monotonic() > deadline:
            note = KILLED_DAEMONS
    with suppress(OSError):  # There may be no NOTES, or nobody left to read it.
        os.write(notes, note)
    if family.first.returncode is None or daemons != "keep":
        family.stop(grace_seconds)
    code = -signal.SIGKILL if family.first.returncode is None else family.first.returncode
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), sys.argv[4], sys.argv[5:])
