"""Each limit that a back end claims holds under it."""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from benchseal.protocols.shared.testbed import sandbox_deviations
from benchseal_runners.sandbox import Command, Limits, Mount, open_sandbox
from benchseal_runners.sandbox.folder import Space
from tests.sandbox.conftest import script, shell
from tests.waiting import until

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
        connect = f"exec 3<>/dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
        with open_sandbox("none") as unconfined:
            assert shell(unconfined, connect).exit_code == 0
        refusal = "Permission denied" if sandbox.record.backend == "landlock" else "Connection refused"
        assert refusal in shell(sandbox, connect).text


def test_the_code_is_not_root_and_cannot_become_it(sandbox, sleeper):
    with sandbox.folder("task") as folder, sandbox.start(Command(str(sleeper).split(), folder)):
        until(sleeper.running)
        status = Path(f"/proc/{sleeper.running()[0].pid}/status").read_text()
    fields = dict(line.split(":", 1) for line in status.splitlines())
    assert "0" not in fields["Uid"].split()
    assert [int(fields[name], 16) for name in ("CapEff", "CapPrm", "NoNewPrivs")] == [0, 0, 1]


def test_the_code_is_the_first_to_be_ended_when_memory_runs_out(sandbox, sleeper):
    with sandbox.folder("task") as folder, sandbox.start(Command(str(sleeper).split(), folder)):
        until(sleeper.running)
        assert Path(f"/proc/{sleeper.running()[0].pid}/oom_score_adj").read_text() == "1000\n"


def test_only_harmless_devices_can_be_opened(sandbox):
    harmless = "core fd full mqueue null ptmx pts random shm stderr stdin stdout tty urandom zero"
    assert set(shell(sandbox, "ls /dev 2>/dev/null").text.split()) <= set(harmless.split())
    assert shell(sandbox, ": <>/dev/null").exit_code == 0
    if sandbox.record.backend == "landlock":  # Its /dev is the host's, where anyone may open this one.
        assert "Permission denied" in shell(sandbox, ": </dev/ptmx").text


def test_only_the_task_folder_and_tmp_can_be_written(sandbox, open_to_all):
    places = "for place in / /usr /etc .. /cache /tmp .; do touch $place/x 2>/dev/null && echo $place; done"
    assert shell(sandbox, places, mounts=[Mount(open_to_all, "/cache")]).text.split() == ["/tmp", "."]
    assert not list(open_to_all.iterdir())


def test_a_read_only_file_keeps_its_content_mode_and_time(sandbox, open_to_all):
    (kept := open_to_all / "kept").write_text("kept")
    kept.chmod(0o666)
    before = kept.stat()
    changes = "chmod 600 $f; touch -c $f; truncate -s 0 $f; rm -f $f"
    text = (
        f"cat /cache/kept; ln -s /cache/kept link; for f in link /cache/kept; do {changes}; done 2>/dev/null"
    )
    assert shell(sandbox, text, mounts=[Mount(open_to_all, "/cache")]).text == "kept"
    assert kept.stat().st_ctime_ns == before.st_ctime_ns
    assert shell(sandbox, "touch -d @5 own; chmod 751 own; stat -c '%a %Y' own").text == "751 5\n"


def test_nothing_in_tmp_reaches_the_next_command(sandbox):
    with sandbox.folder("task") as folder:
        assert shell(sandbox, "touch /tmp/left kept", folder=folder).exit_code == 0
        assert shell(sandbox, "ls /tmp/left kept 2>/dev/null", folder=folder).text == "kept\n"


def test_the_hosts_files_and_secrets_are_not_shown(sandbox, monkeypatch, open_to_all):
    monkeypatch.setenv("SOME_API_KEY", "in-a-variable")
    (key := open_to_all / "signing-key").write_text("in-a-file")
    key.chmod(0o644)
    with subprocess.Popen(["bash", "-c", "read", "in-an-argument"], stdin=subprocess.PIPE) as other:
        text = f"env; cat /proc/{other.pid}/{{environ,cmdline}} {key}; ls {open_to_all}"
        with open_sandbox("none") as unconfined:
            shown = script(unconfined, text).text
        seen = script(sandbox, f"({text}) 2>/dev/null").text
    assert "LANG=C.UTF-8" in seen
    for hidden in ("in-a-variable", "in-a-file", "in-an-argument", "signing-key"):
        assert hidden in shown
        assert hidden not in seen


def test_no_process_outside_can_be_signalled(sandbox):
    with subprocess.Popen(["bash", "-c", "read"], stdin=subprocess.PIPE) as other:
        reached = shell(sandbox, f"kill -0 {other.pid}").exit_code == 0
    assert reached == (sandbox.record.backend == "landlock" and "signals" not in sandbox.record.enforced)


def test_memory_is_capped(small):
    assert {"memory", "memory-per-process"} & set(small.record.enforced)
    hoard = "head -c {}M /dev/zero | tail -n 1 >/dev/null"
    assert shell(small, hoard.format(8)).exit_code == 0
    assert shell(small, hoard.format(200)).exit_code != 0


def test_processes_are_capped(small):
    assert "processes" in small.record.enforced
    spawn = "for i in $(seq {}); do {}; done; sleep 0.5; echo all started"
    assert "all started" in shell(small, spawn.format(5, "sleep 60 & :")).text
    assert "all started" in shell(small, spawn.format(100, "sleep 0")).text
    is_counted = small.record.backend == "landlock" and os.geteuid()
    refusal = "more than 24 processes" if is_counted else "Resource temporarily unavailable"
    for start in ("sleep 60 & :", "(sleep 60 &)"):
        command = ["bash", "-c", spawn.format(40, start)]
        with small.folder("task") as folder, small.start(Command(command, folder)) as process:
            until(lambda process=process: refusal in process.errors())


def test_cpus_are_capped(small):
    assert small.record.cpus == 1
    if "cpu-affinity" in small.record.enforced:
        assert shell(small, "nproc").text == "1\n"
    else:
        quota = shell(small, "cd /sys/fs/cgroup; cat cpu.max cpu/cpu.cfs_{quota,period}_us 2>/dev/null").text
        allowed, period = quota.split()
        assert allowed == period


def test_tmp_is_capped(small):
    fill = "head -c 8M /dev/zero >/tmp/a; head -c 8M /dev/zero >/tmp/b"
    if small.record.backend == "landlock":  # Its /tmp is on the disk, and counts towards the quota.
        assert shell(small, fill, quota=Space(12 * 2**20, 100)).over_quota
    else:
        assert "No space left" in shell(small, fill).text


def test_a_flood_of_output_keeps_its_start_and_end(sandbox):
    done = shell(sandbox, "echo first; head -c 30M /dev/zero; echo last", output_limit=1000)
    assert done.output.startswith(b"first\n")
    assert done.output.endswith(b"last\n")
    assert len(done.output) < 1100
    assert done.dropped == 30 * 2**20 + 11 - 1000


def test_the_record_says_how_it_differs_from_the_protocol(sandbox):
    found = {deviation.code: deviation.effect for deviation in sandbox_deviations(sandbox.record)}
    assert ("sandbox" in found) == ("limits" in found) == (sandbox.record.backend != "docker")
    assert ("cpus" in found) == (len(os.sched_getaffinity(0)) < 4)
    assert "lowering" not in found.values()
    assert "bash" in sandbox.record.image


def test_tighter_limits_and_no_sandbox_lower_a_claim(small):
    with open_sandbox("none") as unconfined:
        for record in (small.record, unconfined.record):
            assert "lowering" in {deviation.effect for deviation in sandbox_deviations(record)}
