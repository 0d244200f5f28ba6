import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.model import Abandoned, CommandRan, Ready, ServerUse
from benchseal.protocols.shared.model_checks import note_deviations
from tests import model_double
from tests.gpus import pretend_gpus
from tests.model.bench import QUESTION, Bench
from tests.model_double import HANG

DOUBLE = f"{shlex.join([sys.executable, model_double.__file__])} {{port}}"


def own_server(pid_file):
    """The server is a grandchild, as it is under a wrapper script."""
    return ("model.name=double", f"model.command={DOUBLE} & echo $! > {pid_file}; wait")


def is_running(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_users_command_runs_between_before_and_after(bench, tmp_path):
    pid = tmp_path / "pid"
    around = (f"model.before=test ! -e {pid} && echo first", f"model.after=! kill -0 $(cat {pid})")
    with bench.calls(*own_server(pid), *around) as calls:
        assert calls.chat(QUESTION, "edit").text == "ok"
        assert is_running(pid)
    assert not is_running(pid)
    assert [type(note) for note, _ in bench.written] == [CommandRan, Ready, ServerUse, CommandRan]
    assert [(note.when, note.exit_code) for note in bench.notes(CommandRan)] == [("before", 0), ("after", 0)]
    assert bench.attached(CommandRan) == {"output.log": "first\n"}
    assert "listening" in bench.attached(ServerUse)["server.log"]
    assert bench.notes(ServerUse)[0].peak_memory_mib > 0


@pytest.mark.parametrize("error", [KeyboardInterrupt, CannotProceed])
def test_after_runs_on_failure_and_interrupt_and_its_outcome_is_kept(bench, double, error):
    with pytest.raises(error), bench.open(*double.settings, "model.after=exit 7"):
        raise error("stop")
    assert [deviation.actual for deviation in note_deviations(bench.notes(CommandRan))] == ["7"]


@pytest.mark.parametrize(
    ("before", "code", "said"), [("echo no GPU; exit 3", 3, "no GPU"), ("sleep 600", None, "took over")]
)
def test_a_failed_before_stops_the_run_and_after_still_runs(bench, double, before, code, said):
    limit = f"model.startup_seconds={60 if code else 1}"
    with (
        pytest.raises(CannotProceed, match=said),
        bench.open(*double.settings, f"model.before={before}", "model.after=exit 0", limit),
    ):
        pass
    first, second = bench.notes(CommandRan)
    assert (first.exit_code, second.when) == (code, "after")
    assert not double.warm_ups


def test_a_server_that_cannot_start_shows_its_output(bench):
    with (
        pytest.raises(CannotProceed, match=r"(?s)exit code 4.*out of memory on \d+"),
        bench.open("model.name=m", "model.command=echo out of memory on {port}; exit 4"),
    ):
        pass
    assert bench.notes(ServerUse)[0].exit_code == 4


def test_a_server_that_crashes_is_not_retried_for_long(bench, tmp_path):
    with (
        pytest.raises(CannotProceed, match="server ended"),
        bench.calls(*own_server(tmp_path / "pid")) as calls,
    ):
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
        calls.chat(QUESTION, "edit")


def test_a_server_that_never_loads_is_given_up(bench):
    with (
        pytest.raises(CannotProceed, match="not loaded after 1 s"),
        bench.open("model.name=m", "model.command=sleep 600 # {port}", "model.startup_seconds=1"),
    ):
        pass


def test_a_port_that_is_taken_is_not_mistaken_for_the_server(bench, double):
    with (
        pytest.raises(CannotProceed, match="is in use"),
        bench.open(*double.settings, "model.command=sleep 600"),
    ):
        pass
    assert not double.warm_ups


def test_the_warm_up_waits_until_the_model_is_loaded(bench, double):
    double.loading = 2
    with bench.open(*double.settings):
        assert (double.loading, len(double.warm_ups)) == (0, 1)
    assert bench.notes(Ready)[0].load_ms >= 400


@pytest.mark.parametrize(
    "page",
    [
        {
            "/v1/models": {
                "data": [{"id": "other", "max_model_len": 9}, {"id": "double", "max_model_len": 4096}]
            }
        },
        {"/props": {"default_generation_settings": {"n_ctx": 4096}}},
        {"/api/ps": {"models": [{"name": "double:latest", "context_length": 4096}]}},
        {
            "/api/v0/models": {
                "data": [{"id": "double", "max_context_length": 131072, "loaded_context_length": 4096}]
            }
        },
    ],
)
def test_a_context_that_is_too_small_stops_the_run(bench, double, page):
    double.pages |= page
    with bench.open(*double.settings, context=4096):
        assert bench.notes(Ready)[0].context_tokens == 4096
    with pytest.raises(CannotProceed, match="4,096 tokens, but the run is set up for 4,097"):
        bench.open(*double.settings, context=4097).__enter__()


def test_a_context_that_is_not_stated_is_recorded_as_unknown(bench, double, capsys):
    double.pages |= {"/props": [], "/api/ps": {"models": 3}}
    with bench.open(*double.settings, context=4096):
        assert bench.notes(Ready)[0].context_tokens is None
    assert "does not report its context size" in capsys.readouterr().err


def test_gpu_figures_are_read_from_the_driver(bench, double, monkeypatch):
    pretend_gpus(monkeypatch, ("A", 8000, 1000, 80), ("B", 8000, 500, 40), ("C", None, None, None))
    with bench.open(*double.settings):
        pass
    [use] = bench.notes(ServerUse)
    assert (use.peak_gpu_memory_mib, use.mean_gpu_percent) == (1500, 60)
    assert use.peak_memory_mib > 0


def _start(run, *settings):
    script = (
        "import pathlib, sys; from tests.model.bench import *\n"
        "with Bench(pathlib.Path(sys.argv[1])).calls(*sys.argv[2:]) as calls:\n"
        "    calls.chat(QUESTION, 'edit'); calls.chat(QUESTION, 'edit'); print(flush=True); input()"
    )
    root = Path(model_double.__file__).parents[1]
    command = [sys.executable, "-c", script, run, *settings]
    return subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def test_a_server_does_not_outlive_a_killed_run(tmp_path):
    with _start(tmp_path / "run", *own_server(tmp_path / "pid")) as process:
        assert process.stdout.readline()
        assert is_running(tmp_path / "pid")
        process.kill()
    deadline = time.monotonic() + 60
    while is_running(tmp_path / "pid"):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_calls_of_a_killed_run_go_on_record_at_the_next_sitting(tmp_path, double):
    def kill(_body):
        process.kill()
        return HANG

    double.queue("answered")
    double.script = kill
    with _start(tmp_path / "run", *double.settings) as process:
        assert process.wait() == -signal.SIGKILL
    bench = Bench(tmp_path / "run")
    for _ in range(2):
        with bench.open(*double.settings):
            pass
    [abandoned] = bench.notes(Abandoned)
    assert [exchange.outcome for exchange in abandoned.exchanges] == ["reply", "unanswered"]
