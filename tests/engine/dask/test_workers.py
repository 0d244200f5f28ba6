import json
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import benchseal_runners
from benchseal import verify
from benchseal.errors import CannotProceed
from benchseal_runners.api import Stage, StageContext
from benchseal_runners.config.loading import load_settings
from benchseal_runners.engine.dask_client import cluster_workers, workers_for
from benchseal_runners.engine.dispatch import dispatch
from benchseal_runners.host.activity import Activity
from benchseal_runners.registry import runner_named
from tests.cli import BENCHSEAL, benchseal, sets
from tests.forgery import edit_result, rederive, sign
from tests.ipo.small_run import small_run as ipo_run
from tests.mnist.small_run import small_run as mnist_run
from tests.runs import copied_run, shared_run
from tests.waiting import until


def records(run, runner):
    found = (json.loads(path.read_bytes()) for path in run.glob(f"{runner}/units/*/record.json"))
    return {record["id"]: record for record in found}


def journal(run, runner):
    return [json.loads(line) for line in (run / runner / "journal.jsonl").read_text().splitlines()]


def lessons_of(worker):
    with suppress(psutil.Error):
        return [child for child in psutil.Process(worker.pid).children() if "--seed" in child.cmdline()]
    return []


def test_ipo_from_two_workers_equals_a_local_run(cluster, tmp_path):
    cluster.worker(), cluster.worker()
    run, local = ipo_run(tmp_path / "run", cluster.setting), shared_run("ipo")
    for name in ("triples.jsonl", "tasks.jsonl", "summary.json"):
        assert (run / "ipo" / name).read_bytes() == (local / "ipo" / name).read_bytes()
    made = records(run, "ipo")
    assert {unit: one["result"] for unit, one in made.items()} == {
        unit: one["result"] for unit, one in records(local, "ipo").items()
    }
    assert journal(run, "ipo")[0]["process"] not in {record["process"] for record in made.values()}
    assert verify(run).verdict == "unsealed"


def test_a_killed_workers_lesson_is_done_again_with_the_same_weights(cluster, tmp_path):
    doomed, _ = cluster.worker(), cluster.worker()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(mnist_run, tmp_path / "run", cluster.setting)
        (lesson,) = until(lambda: lessons_of(doomed))
        doomed.kill()
        run = running.result()
    assert not lesson.is_running() or lesson.status() == psutil.STATUS_ZOMBIE

    def weights(folder):
        return {unit: record["result"]["weights_sha256"] for unit, record in records(folder, "mnist").items()}

    assert weights(run) == weights(shared_run("mnist"))
    assert sum(event["event"] == "started" for event in journal(run, "mnist")) == 3
    assert [deviation.code for deviation in verify(run).runners["mnist"].deviations] == ["restarted"]


def test_workers_with_other_code_or_toolchains_are_refused(cluster, tmp_path):
    edited = shutil.copytree(Path(benchseal_runners.__file__).parent, tmp_path / "code/benchseal_runners")
    (edited / "patch.py").touch()
    cluster.worker(env=os.environ | {"PYTHONPATH": str(edited.parent)})
    if verify(shared_run("ipo")).runners["ipo"].summary["deviations"][0]["code"] == "sandbox":
        pytest.skip("needs Docker, to have a worker without it")
    cluster.worker(env=os.environ | {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"})
    chosen = sets(cluster.setting, "ipo.problems=samples", "dask.wait_seconds=1")
    until(lambda: "2 workers" in benchseal("doctor", "ipo", *chosen).stdout)
    said = benchseal("run", "ipo", "--out", tmp_path / "run", *chosen, expect=2).stderr
    for cause in (
        "a different build",
        'sandbox changed from "docker" to "bubblewrap"',
        "2 were refused",
    ):
        assert cause in said
    assert not records(tmp_path / "run", "ipo")


def test_a_unit_that_asks_for_a_gpu_goes_to_no_worker_without_one(cluster, tmp_path):
    cluster.worker()
    settings = load_settings(assignments=[cluster.setting, "dask.wait_seconds=1", "mnist.device=cuda"])
    until(
        lambda: (
            "1 workers" in benchseal("doctor", "ipo", *sets(cluster.setting, "ipo.problems=samples")).stdout
        )
    )
    stage = runner_named("mnist", settings).stage(("mlp/41",), 1)
    assert stage == Stage("on CUDA", ("mlp/41",), portable=True, resources={"GPU": 1})
    with (
        cluster_workers(
            runner_named("mnist", settings), StageContext(None, stage, {}, (), tmp_path, print)
        ) as workers,
        pytest.raises(CannotProceed, match='--resources "GPU=1"'),
    ):
        until(lambda: workers.free(0))


@pytest.mark.parametrize("ending", ["Ctrl-C", "SIGKILL of the scheduler"])
def test_an_ended_run_says_so_and_can_be_resumed(cluster, tmp_path, ending):
    worker = cluster.worker()
    run = (
        "run",
        "mnist",
        "--out",
        tmp_path / "run",
        "--profile",
        "quick",
        *sets("mnist.lessons=mlp", "mnist.epochs=9999"),
    )
    with subprocess.Popen(
        [*BENCHSEAL, *run, *sets(cluster.setting)], stderr=subprocess.PIPE, text=True
    ) as client:
        until(lambda: lessons_of(worker))
        client.send_signal(2) if ending == "Ctrl-C" else cluster.scheduler.kill()
        said = client.communicate(timeout=120)[1]
    assert client.returncode == (130 if ending == "Ctrl-C" else 2), said
    assert "--resume" in said
    assert "Traceback" not in said
    until(lambda: not lessons_of(worker))
    assert verify(tmp_path / "run").runners["mnist"].status == "incomplete"


def test_a_worker_does_the_self_check(cluster, tmp_path):
    cluster.worker()
    own = (
        "polyglot.corpus=samples",
        "selfcheck.languages=python",
        "selfcheck.lint=false",
        "selfcheck.fresh=true",
    )
    chosen = sets(cluster.setting, "sandbox=bubblewrap", *own)
    run = tmp_path / "run"
    assert "2 of 2 passed" in benchseal("run", "selfcheck", "--out", run, *chosen).stderr
    assert journal(run, "selfcheck")[0]["process"] not in {
        one["process"] for one in records(run, "selfcheck").values()
    }
    assert verify(run).runners["selfcheck"].status == "complete"


def test_a_worker_replays_as_this_process_does_and_finds_a_forgery(cluster, tmp_path):
    cluster.worker()
    run = copied_run("ipo", tmp_path / "run")
    edit_result(
        run,
        "ipo",
        "Sample/1",
        lambda found: found["triples"][0].update(actual_output="1", expected_output="1"),
    )
    rederive(run)
    chosen = ("replay", sign(run, tmp_path / "b.zip"), "--json", "--set", "sandbox=bubblewrap")
    here, there = (benchseal(*chosen, *more, expect=1) for more in ((), sets(cluster.setting)))
    assert json.loads(there.stdout)["findings"] == json.loads(here.stdout)["findings"]
    cluster.scheduler.kill()
    assert "No Dask scheduler answers" in benchseal(*chosen, *sets(cluster.setting), expect=2).stdout


def test_units_share_a_workers_gpu_as_far_as_the_worker_says(cluster):
    cluster.worker("--nthreads", "4", "--resources", "GPU=1")

    @contextmanager
    def opened(jobs):
        together = threading.Barrier(jobs, timeout=30)
        yield lambda _unit: (jobs, together.wait())

    stage = Stage("on CUDA", tuple("abc"), resources={"GPU": 1}, worker_jobs=lambda threads: threads - 1)
    done = {}
    with workers_for(opened, load_settings(assignments=[cluster.setting]), stage) as workers:
        dispatch(stage.units, workers, lambda _unit: Activity(), done.__setitem__)
    assert sorted(done.values()) == [(3, 0), (3, 1), (3, 2)]
