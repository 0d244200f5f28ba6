import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from tests.waiting import until


class Cluster:
    """A real Dask scheduler and worker processes, on loopback."""

    def __init__(self, folder, stack):
        self._stack = stack
        self._folder = folder
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.setting = f"dask.scheduler={self.address}"

    def _start(self, *arguments, **options):
        quiet = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        command = [sys.executable, "-m", "dask", *arguments, *quiet]
        process = self._stack.enter_context(subprocess.Popen(command, start_new_session=True, **options))
        self._stack.callback(self._kill, process)
        return process

    def _kill(self, process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def worker(self, *arguments, **options):
        own = ("--nthreads", "1", "--no-nanny", "--local-directory", self._folder)
        return self._start("worker", self.address, *own, *arguments, **options)


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:
        yield Cluster(tmp_path, stack)
