import tempfile
import uuid
from pathlib import Path

import psutil
import pytest

from benchseal_runners.sandbox import Command
from tests.sandboxes import backend, sandbox  # noqa: F401


def shell(sandbox, script, *, folder=None, mounts=(), **options):  # noqa: F811
    if folder:
        return sandbox.run(Command(["bash", "-c", script], folder, mounts), **options)
    with sandbox.folder("task") as fresh:
        return shell(sandbox, script, folder=fresh, mounts=mounts, **options)


def script(sandbox, text, **options):  # noqa: F811
    """Run a script from a file, so that a back end without mounts renames no path in it."""
    with sandbox.folder("task") as folder:
        folder.write("script", text.encode())
        return shell(sandbox, "bash script", folder=folder, **options)


@pytest.fixture
def open_to_all():
    """A folder of the host that any user may reach and write, so that only the sandbox keeps code out."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        Path(name).chmod(0o777)
        yield Path(name)


class Sleeper:
    """A `sleep` command by which its processes can be found from outside the sandbox."""

    def __init__(self):
        self.seconds = f"120.{uuid.uuid4().int % 10**9}"

    def __str__(self):
        return f"sleep {self.seconds}"

    def running(self):
        found = psutil.process_iter(["cmdline"])
        return [process for process in found if process.info["cmdline"] == ["sleep", self.seconds]]


@pytest.fixture
def sleeper():
    return Sleeper()
