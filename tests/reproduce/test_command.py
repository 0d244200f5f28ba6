import subprocess
from itertools import product
from pathlib import Path

import pytest

from benchseal import verify
from benchseal.format.run_folder import RECORD
from tests.cli import BENCHSEAL, benchseal, sets
from tests.forgery import edit_json, edit_result, rederive, sign
from tests.ipo.cases import mbpp_row, write_rows
from tests.reproduce.commands import reproduce, verdicts
from tests.rlvr.small_run import guesser
from tests.runs import copied_run, shared_run
from tests.waiting import until

FROZEN = Path(__file__).parents[1] / "frozen"


@pytest.mark.parametrize("runner", ["selfcheck", "mnist", "ipo", "rlvr"])
def test_ones_own_run_is_identical_whatever_ones_settings_say_of_the_work(runner, tmp_path):
    bundle = sign(shared_run(runner), tmp_path / "original.zip")
    own = ["mnist.epochs=3", "ipo.seed=9", "selfcheck.languages=go", "rlvr.steps=40", "rlvr.device=cpu"]
    own += [f"rlvr.model={guesser()}"] if runner == "rlvr" else []
    assert verdicts(reproduce(bundle, tmp_path / "out", *own)) == {runner: "identical"}
    out, original = tmp_path / "out", verify(bundle).manifest_sha256
    report = verify(out / "bundle.zip", keys=out / "signer.pub")
    assert report and "carried" not in [deviation.code for deviation in report.runners[runner].deviations]
    assert original in (out / "run" / runner / "journal.jsonl").read_text()
    posted = (out / "REPRODUCTION.md").read_text()
    assert original in posted and "identical" in posted and str(tmp_path) not in posted
    assert (out / "site/index.html").is_file()


@pytest.mark.parametrize(("release", "foreign"), [("v1", "anchors"), ("v2", "katas")])
def test_released_bundles_are_reproduced_as_far_as_they_can_be(release, foreign, tmp_path):
    asked = ("--runner", "ipo", "--runner", "polyglot", "--runner", "selfcheck", "--runner", foreign)
    key = ("--key", FROZEN / release / "signer.pub")
    corpus = [f"polyglot.corpus={FROZEN / 'v1/project/corpus'}"] if release == "v1" else []
    runners = reproduce(FROZEN / release / "bundle.zip", tmp_path, *corpus, options=(*asked, *key), expect=2)
    assert verdicts(runners)["selfcheck"] == "identical"
    assert verdicts(runners)[foreign] == verdicts(runners)["polyglot"] == "not judged"
    assert "[model]" in runners["polyglot"]["cause"]


def forged_training(tmp_path, units, *changes):
    """Sign three short runs, with these units' records changed and their attachments withheld."""
    short = (
        "mnist.lessons=mlp",
        "mnist.seeds=1,2,3",
        "mnist.max_train_batches=2",
        "mnist.max_eval_batches=1",
    )
    run = copied_run("mnist", tmp_path / "run", *short)
    for unit, change in product(units, changes):
        edit_result(run, "mnist", unit, change)
    hidden = [path.relative_to(run).as_posix() for path in run.glob("mnist/units/*/*") if path.name != RECORD]
    rederive(run, withhold=hidden)
    return sign(run, tmp_path / "forged.zip", withhold=hidden)


def lower_loss(result):
    result["epochs"][-1]["metrics"]["train_loss"] /= 2


def other_weights(result):
    result["weights_sha256"] = "0" * 64


def other_torch(result):
    result["config"]["torch"] = "2.11.0"


@pytest.mark.parametrize(
    ("seeds", "changes", "code", "cause"),
    [
        ("1", [lower_loss], 1, "mlp/1"),
        ("1", [other_weights], 1, "mlp/1"),
        ("123", [other_weights, other_torch], 0, "within"),
        ("123", [other_weights, other_torch, lower_loss], 1, "mlp/train_loss"),
    ],
)
def test_only_another_setup_earns_training_a_tolerance(seeds, changes, code, cause, tmp_path):
    units = [f"mlp/{seed}" for seed in seeds]
    judgement = reproduce(forged_training(tmp_path, units, *changes), tmp_path / "out", expect=code)["mnist"]
    assert judgement["verdict"] == ("differs" if code else "reproduced") and cause in judgement["cause"]
    assert judgement["changed_tasks"] == (units if lower_loss in changes else [])


def test_a_publishers_own_code_runs_only_with_yes_and_only_in_a_sandbox(tmp_path):
    rows = write_rows(
        tmp_path / "own.jsonl", [mbpp_row(7, "def f(x):\n    return -x\n", ["assert f(1) == -1"])]
    )
    samples = write_rows(
        tmp_path / "samples.jsonl", [{"task_id": 7, "solution": "def f(x):\n    return 0 - x"}]
    )
    benchseal(
        "run", "ipo", "--out", tmp_path / "run", *sets(f"ipo.problems={rows}", f"ipo.programs={samples}")
    )
    bundle, out = sign(tmp_path / "run", tmp_path / "original.zip"), tmp_path / "out"
    assert "--yes" in reproduce(bundle, out, expect=2)["ipo"]["cause"]
    assert "sandbox" in reproduce(bundle, out, "sandbox=none", options=["--yes"], expect=2)["ipo"]["cause"]
    assert not (out / "run").exists()
    assert verdicts(reproduce(bundle, out, options=["--yes"])) == {"ipo": "identical"}


def test_a_plan_that_is_not_todays_is_refused_before_any_work(tmp_path):
    run = copied_run("ipo", tmp_path / "run")
    edit_json(run / "ipo/plan.json", lambda plan: plan["inputs"].update(extra="0" * 64))
    judgement = reproduce(sign(run, tmp_path / "original.zip"), tmp_path / "out", expect=2)["ipo"]
    assert judgement["verdict"] == "not judged" and "inputs.extra" in judgement["cause"]
    assert not list(tmp_path.glob("out/run/ipo/units/*"))


def test_a_killed_reproduction_resumes_and_takes_over_no_other_run(tmp_path):
    bundle, out = sign(shared_run("mnist"), tmp_path / "original.zip"), tmp_path / "out"
    words = ["reproduce", bundle, "--out", out, "--jobs", "1", *sets("mnist.device=cpu")]
    with subprocess.Popen([*BENCHSEAL, *map(str, words)], stderr=subprocess.DEVNULL) as process:
        until(lambda: list(out.glob("run/mnist/units/*/record.json")))
        process.kill()
    (first,) = out.glob("run/mnist/units/*/record.json")
    kept = first.read_bytes()
    assert verdicts(reproduce(bundle, out, options=["--resume"])) == {"mnist": "identical"}
    assert first.read_bytes() == kept
    assert verdicts(reproduce(bundle, out, options=["--resume"])) == {"mnist": "identical"}
    benchseal(*words, expect=2)

    copied_run("mnist", tmp_path / "other/run")
    benchseal("reproduce", bundle, "--out", tmp_path / "other", "--resume", expect=2)
    assert not (tmp_path / "other/bundle.zip").exists()
