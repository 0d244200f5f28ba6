"""Real small disks, which need no root."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.cli import BENCHSEAL


def _mounted(options, folder, then):
    folder.mkdir(parents=True, exist_ok=True)
    return ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o {options} tmpfs "$0" && {then}', str(folder)]


@contextmanager
def small_disk(folder, options):
    """A tmpfs in another process's mount namespace, reached through /proc."""
    line = _mounted(options, folder, "echo mounted && cat")
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield Path(f"/proc/{holder.pid}/root{folder}")


def benchseal_with_disk(folder, options, *arguments):
    """Run a command for which `folder` is a fresh tmpfs."""
    line = [*_mounted(options, folder, 'exec "$@"'), *BENCHSEAL, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)
