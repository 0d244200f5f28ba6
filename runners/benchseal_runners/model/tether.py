"""Run a command for as long as standard input stays open: `python tether.py COMMAND...`.

The system closes that pipe however benchseal ends, SIGKILL included, so no server outlives it.
"""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

GRACE_SECONDS = 15


def _signal_group(child: "subprocess.Popen[bytes]", number: int) -> bool:
    """Whether any process of the group is left."""
    child.poll()
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, number)
        return True
    return False


def main(command: list[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    with suppress(KeyboardInterrupt):
        while child.poll() is None and not select.select([sys.stdin], [], [], 0.1)[0]:
            pass
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _signal_group(child, signal.SIGTERM)
    deadline = time.monotonic() + GRACE_SECONDS
    while _signal_group(child, 0) and time.monotonic() < deadline:
        time.sleep(0.05)
    _signal_group(child, signal.SIGKILL)
    code = child.wait()
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
