"""Each limit that a back end claims holds under it."""

import os
import socket
from pathlib import Path

import pytest

from benchseal.protocols.shared.testbed import sandbox_deviations
from benchseal_runners.sandbox import Command, Limits, Mount, open_sandbox
from tests.sandbox.conftest import shell

SMALL = Limits(cpus=1, memory_mib=64, processes=24, tmp_mib=4)


@pytest.fixture(scope="module")
def small(backend):
    with open_sandbox(backend, SMALL) as opened:
        yield opened


def test_exit_code_and_both_streams_come_back(sandbox):
    done = shell(sandbox, "echo out; echo err >&2; exit 7")
    assert (done.exit_code, done.text) == (7, "out\nerr\n")


def test_a_signal_is_an_exit_code(sandbox):
    assert shell(sandbox, "kill -SEGV $$").exit_code == 139


def test_a_process_can_be_spoken_to(sandbox):
    script = 'while read line; do echo "got $line"; echo aside >&2; done'
    with sandbox.folder("task") as folder, sandbox.start(Command(["bash", "-c", script], folder)) as process:
        process.stdin.write(b"one\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"got one\n"
        process.stdin.close()
        assert (process.wait(60), process.errors()) == (0, "aside\n")


def test_the_hosts_loopback_is_out_of_reach(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"exec 3<>/dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
        with open_sandbox("none") as unconfined:
            assert shell(unconfined, script).exit_code == 0
        assert "Connection refused" in shell(sandbox, script).text


def test_the_code_is_not_root_and_cannot_become_it(sandbox):
    done = shell(sandbox, "id -u; cat /proc/self/status").text
    assert int(done.splitlines()[0]) != 0
    assert "CapEff:\t0000000000000000" in done
    assert "NoNewPrivs:\t1" in done


def test_only_harmless_devices_are_there(sandbox):
    harmless = {
        "core",
        "fd",
        "full",
        "mqueue",
        "null",
        "ptmx",
        "pts",
        "random",
        "shm",
        "tty",
        "urandom",
        "zero",
    }
    found = set(shell(sandbox, "ls /dev").text.split())
    assert "null" in found
    assert found <= harmless | {"stdin", "stdout", "stderr"}


def test_only_the_task_folder_and_tmp_can_be_written(sandbox, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    cache.chmod(0o777)
    script = (
        "for place in / /usr /etc /work /cache /tmp .; do touch $place/x 2>/dev/null && echo $place; done"
    )
    assert shell(sandbox, script, mounts=[Mount(cache, "/cache")]).text.split() == ["/tmp", "."]
    assert not list(cache.iterdir())


def test_nothing_in_tmp_reaches_the_next_command(sandbox):
    with sandbox.folder("task") as folder:
        assert shell(sandbox, "touch /tmp/left kept", folder=folder).exit_code == 0
        assert shell(sandbox, "ls /tmp/left kept 2>/dev/null", folder=folder).text == "kept\n"


def test_home_and_environment_are_not_shown(sandbox, monkeypatch, tmp_path):
    monkeypatch.setenv("SOME_API_KEY", "a-value-that-must-stay-outside")
    (key := tmp_path / "signing-key").write_text("private")
    script = f"env; cat /proc/*/environ {key}; ls -d {Path.home()}/. {Path(__file__)}"
    seen = shell(sandbox, f"({script}) 2>/dev/null").text
    assert "LANG=C.UTF-8" in seen
    for hidden in ("a-value-that-must-stay-outside", "private", str(Path.home()), __file__):
        assert hidden not in seen


def test_memory_is_capped(small):
    assert {"memory", "memory-per-process"} & set(small.record.enforced)
    hoard = "head -c {}M /dev/zero | tail -n 1 >/dev/null"
    assert shell(small, hoard.format(8)).exit_code == 0
    assert shell(small, hoard.format(200)).exit_code != 0


def test_processes_are_capped(small):
    assert "processes" in small.record.enforced
    spawn = "for i in $(seq {}); do sleep 60 & done; echo all started"
    assert "all started" in shell(small, spawn.format(5)).text
    assert "Resource temporarily unavailable" in shell(small, spawn.format(40), timeout=3).text


def test_cpus_are_capped(small):
    assert small.record.cpus == 1
    if "cpu-affinity" in small.record.enforced:
        assert shell(small, "nproc").text == "1\n"
    else:
        quota = shell(small, "cd /sys/fs/cgroup; cat cpu.max cpu/cpu.cfs_{quota,period}_us 2>/dev/null").text
        allowed, period = quota.split()
        assert allowed == period


def test_tmp_is_capped(small):
    assert "No space left" in shell(small, "head -c 8M /dev/zero >/tmp/big").text


def test_a_flood_of_output_keeps_its_start_and_end(sandbox):
    done = shell(sandbox, "echo first; head -c 30M /dev/zero; echo last", output_limit=1000)
    assert done.output.startswith(b"first\n")
    assert done.output.endswith(b"last\n")
    assert len(done.output) < 1100
    assert done.dropped == 30 * 2**20 + 11 - 1000


def test_the_record_says_how_it_differs_from_the_protocol(sandbox):
    found = {deviation.code: deviation.effect for deviation in sandbox_deviations(sandbox.record)}
    assert ("sandbox" in found) == ("limits" in found) == (sandbox.record.backend == "bubblewrap")
    assert ("cpus" in found) == (len(os.sched_getaffinity(0)) < 4)
    assert "lowering" not in found.values()
    assert "bash" in sandbox.record.image


def test_tighter_limits_and_no_sandbox_lower_a_claim(small):
    with open_sandbox("none") as unconfined:
        for record in (small.record, unconfined.record):
            assert "lowering" in {deviation.effect for deviation in sandbox_deviations(record)}
