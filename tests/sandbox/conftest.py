import uuid

import psutil
import pytest

from benchseal_runners.sandbox import Command
from tests.sandboxes import backend, sandbox  # noqa: F401


def shell(sandbox, script, *, folder=None, mounts=(), **options):  # noqa: F811
    if folder:
        return sandbox.run(Command(["bash", "-c", script], folder, mounts), **options)
    with sandbox.folder("task") as fresh:
        return shell(sandbox, script, folder=fresh, mounts=mounts, **options)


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
