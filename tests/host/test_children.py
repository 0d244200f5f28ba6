import os
import signal
import subprocess
import sys

import psutil
import pytest

from benchseal_runners.host.children import Child, Children
from tests.waiting import until

ESCAPES = ["sleep 600", "setsid sleep 600", "timeout 600 sleep 600", "setsid sh -c 'sleep 600; :'"]


def run(script, timeout=None):
    with Children() as children:
        return children.run(["/bin/sh", "-c", script], timeout=timeout)


def written_pid(path):
    return int(until(lambda: path.exists() and path.read_text().strip()))


@pytest.mark.parametrize("start", ESCAPES)
def test_nothing_outlives_a_command_that_ends(start):
    ended = run(f"{start} & echo $!; exit 3")
    assert ended.exit_code == 3
    assert not psutil.pid_exists(int(ended.log))


@pytest.mark.parametrize("start", ESCAPES)
def test_nothing_outlives_a_command_that_is_stopped(start, tmp_path):
    with Child(["/bin/sh", "-c", f"{start} & echo $! >pid; wait"], cwd=tmp_path) as child:
        pid = written_pid(tmp_path / "pid")
        assert child.wait(0.01) is None
    assert not psutil.pid_exists(pid)


def test_nothing_outlives_a_benchseal_that_is_killed(tmp_path):
    script = "from benchseal_runners.host.children import *; Child(['sh', '-c', sys.argv[1]]).wait()"
    with subprocess.Popen(
        [sys.executable, "-c", script, "setsid sleep 600 & echo $! >pid; wait"], cwd=tmp_path
    ) as parent:
        pid = written_pid(tmp_path / "pid")
        parent.kill()
    assert until(lambda: not psutil.pid_exists(pid))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV, signal.SIGPIPE])
def test_a_signal_shows_in_the_exit_code(number):
    assert run(f"kill -{number.value} $$").exit_code == -number


def test_a_command_that_cannot_start_says_why():
    with Children() as children:
        ended = children.run(["/no/such/program"], timeout=60)
    assert (ended.exit_code, "cannot be started: No such file" in ended.log) == (127, True)


def test_with_a_grace_it_can_tidy_up(tmp_path):
    script = "trap 'echo done >tidied; exit' TERM; echo $$ >pid; while :; do sleep 0.05; done"
    with Child(["/bin/sh", "-c", script], grace_seconds=60, cwd=tmp_path):
        written_pid(tmp_path / "pid")
    assert (tmp_path / "tidied").read_text() == "done\n"


def test_a_daemon_is_kept_on_request(tmp_path):
    with Child(["/bin/sh", "-c", "sleep 600 & echo $! >pid"], keeps_daemons=True, cwd=tmp_path) as child:
        assert child.wait() == 0
    daemon = psutil.Process(written_pid(tmp_path / "pid"))
    assert daemon.status() != psutil.STATUS_ZOMBIE
    daemon.kill()


LEAVES_AS_IT_IS_KILLED = """
import os, sys
from benchseal_runners.host import supervisor

def kill(target, number, real=os.kill):
    if target < 0 and os.path.exists("leave"):
        with open("leave", "w"):
            os.remove("leave")
        open("left").read()
    real(target, number)

os.kill = kill
leaver = "(cat leave; exec setsid sh -c ': >left; exec sleep 600') >/dev/null 2>&1 & echo $!"
supervisor.main(os.pipe()[0], -1, 0, "kill", ["/bin/sh", "-c", leaver])
"""


def test_a_child_that_leaves_the_group_just_before_the_group_is_killed_dies_too(tmp_path):
    for name in ("leave", "left"):
        os.mkfifo(tmp_path / name)
    pid = int(subprocess.check_output([sys.executable, "-c", LEAVES_AS_IT_IS_KILLED], cwd=tmp_path))
    survived = psutil.pid_exists(pid)
    if survived:
        os.kill(pid, signal.SIGKILL)
    assert not survived
