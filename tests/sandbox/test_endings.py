"""However a command or benchseal ends, nothing is left behind."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import docker
import pytest

from benchseal.errors import CannotProceed
from benchseal_runners.host.cache import scratch_folder
from benchseal_runners.sandbox import open_sandbox
from tests.sandbox.conftest import shell
from tests.sandboxes import require
from tests.waiting import until

RUN_ONE = """
import sys
from benchseal_runners.sandbox import Command, open_sandbox
with open_sandbox(sys.argv[1]) as sandbox, sandbox.folder("task") as folder:
    print(folder.path, flush=True)
    sandbox.run(Command(["bash", "-c", sys.argv[2]], folder))
"""


def containers_of(sleeper):
    with closing(docker.from_env()) as client:
        return [
            found["Id"] for found in client.api.containers(all=True) if sleeper.seconds in found["Command"]
        ]


def test_a_timeout_kills_even_what_ignores_signals(sandbox, sleeper):
    done = shell(sandbox, f"trap '' TERM HUP INT; set -m; {sleeper} & echo begun; wait", timeout=2)
    assert (done.timed_out, done.text) == (True, "begun\n")
    assert not sleeper.running()
    if sandbox.record.backend == "docker":
        assert not containers_of(sleeper)


def test_a_daemon_ends_with_its_command(sandbox, sleeper):
    assert shell(sandbox, f"set -m; {sleeper} & sleep 0.2").exit_code == 0
    assert not sleeper.running()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_nothing_outlives_benchseal(backend, sleeper, ending):
    command = [sys.executable, "-c", RUN_ONE, backend, f"{sleeper} & wait"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        folder = scratch_folder().joinpath(process.stdout.readline().strip())
        until(sleeper.running)
        assert folder.is_dir()
        process.send_signal(ending)
    until(lambda: not sleeper.running(), 60)
    if backend == "docker":
        until(lambda: not containers_of(sleeper), 60)
    with open_sandbox(backend):
        until(lambda: not folder.exists(), 60)


def test_closing_the_sandbox_is_no_tasks_result(backend, sleeper):
    with ThreadPoolExecutor() as pool:
        with open_sandbox(backend) as opened:
            running = pool.submit(shell, opened, str(sleeper))
            until(sleeper.running)
        with pytest.raises(CannotProceed, match="closed"):
            running.result()
    assert not sleeper.running()


def test_a_container_stopped_from_outside_is_no_tasks_result(sleeper):
    with (
        open_sandbox(require("docker")) as opened,
        ThreadPoolExecutor() as pool,
        closing(docker.from_env()) as client,
    ):
        running = pool.submit(shell, opened, str(sleeper))
        until(sleeper.running)
        client.api.kill(*containers_of(sleeper))
        with pytest.raises(CannotProceed, match="stopped from outside"):
            running.result()
