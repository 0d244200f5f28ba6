import json
import os
import shlex
import shutil
import socket

import pytest

from benchseal import verify
from benchseal.locations import cache_folder
from benchseal_runners.exercism.corpus.sources import SAMPLES_FOLDER
from tests.cli import benchseal, sets

LITTLE = (
    "selfcheck.tasks=python/bus-fare",
    "polyglot.tasks=python/bus-fare",
    "mnist.lessons=mlp",
    "ipo.ids=1",
)
SAMPLES = ("polyglot.corpus=samples", "mnist.dataset=fake", "mnist.seeds=41", "ipo.problems=samples", *LITTLE)


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield sets("model.name=m", f"model.base_url=http://127.0.0.1:{held.getsockname()[1]}/v1")


def test_quick_runs_all_four_with_a_real_model_and_no_settings(tmp_path):
    fewer = sets(*LITTLE, "polyglot.output_tokens=8", "ipo.answers=1", "ipo.max_tokens=8")
    done = benchseal("all", "--profile", "quick", *fewer, cwd=tmp_path)
    (out,) = (tmp_path / "out").iterdir()
    assert {path.name for path in out.iterdir()} == {"run", "bundle.zip", "signer.pub", "site"}
    assert "SmolLM2" in (out / "site/index.html").read_text()
    program, *strangers = shlex.split(done.stdout.splitlines()[-1])
    assert program == "benchseal"
    assert strangers[-1] in done.stderr
    runners = json.loads(benchseal(*strangers, "--json", cwd=tmp_path).stdout)["runners"]
    assert {name: one["claim"] for name, one in runners.items()} == dict.fromkeys(
        ("selfcheck", "polyglot", "mnist", "ipo"), "smoke"
    )


def test_without_a_model_polyglot_stays_planned_and_a_failure_is_sealed_with_the_rest(tmp_path):
    corpus = tmp_path / "corpus"
    shutil.copytree(SAMPLES_FOLDER / "python", corpus / "python")
    (corpus / "python/exercises/practice/bus-fare/.meta/example.py").write_text("")
    chosen = sets(*SAMPLES, f"polyglot.corpus={corpus}", "selfcheck.lint=false")
    done = benchseal("all", "--out", tmp_path / "out", "--json", *chosen, expect=1)
    assert "[model]" in done.stderr.partition("selfcheck")[0]
    report = verify(json.loads(done.stdout)["bundle"], keys=tmp_path / "out/signer.pub")
    assert report
    statuses = {name: one.status for name, one in report.runners.items()}
    assert statuses == {"selfcheck": "failed", "polyglot": "planned", "mnist": "complete", "ipo": "complete"}
    assert "--resume" in benchseal("all", "--out", tmp_path / "out", *chosen, expect=2).stderr


def test_nothing_starts_until_all_is_there(tmp_path, closed_port):
    said = benchseal("all", "--out", tmp_path / "out", *sets(*SAMPLES), *closed_port, expect=2).stderr
    assert "The endpoint does not answer" in said
    assert not list(tmp_path.rglob("plan.json"))


def test_doctor_gives_a_fix_for_all_that_is_missing(tmp_path, closed_port):
    bare = {**os.environ, "DOCKER_HOST": f"unix://{tmp_path}/none", "CUDA_VISIBLE_DEVICES": ""}
    chosen = (*sets(*SAMPLES, "sandbox=docker", "mnist.device=cuda"), *closed_port)
    checks = json.loads(benchseal("doctor", "--json", *chosen, env=bare, expect=2).stdout)["checks"]
    missing = {check["subject"]: check["fix"] for check in checks if not check["ok"]}
    assert missing.keys() == {"sandbox", "model", "training device"}
    assert all(missing.values())


def test_after_prepare_nothing_is_left_to_fetch(tmp_path):
    # Nothing is installed in this cache. It shares only the downloaded packages, to spare the network.
    (packages := cache_folder() / "conda-packages").mkdir(parents=True, exist_ok=True)
    (tmp_path / packages.name).symlink_to(packages)
    empty = {**os.environ, "BENCHSEAL_CACHE": str(tmp_path)}
    chosen = ("ipo", *sets(*SAMPLES, "sandbox=bubblewrap"))
    assert json.loads(benchseal("doctor", *chosen, "--json", env=empty).stdout)["downloads"]
    benchseal("prepare", *chosen, env=empty)
    assert "nothing is left to fetch" in benchseal("doctor", *chosen, env=empty).stdout
