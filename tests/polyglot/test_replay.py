"""A forgery that is consistent and signed verifies. Only a replay shows it."""

import pytest

from benchseal.errors import CannotProceed
from benchseal.verifier.checks import open_evidence
from benchseal_runners.config.loading import load_settings
from benchseal_runners.polyglot.replay import replayer
from tests.cli import benchseal
from tests.forgery import PUBLIC, edit_exchange, edit_json, edit_result, rederive, sign
from tests.polyglot.replies import whole
from tests.runs import copied_run, shared_run

FAILED, PASSED = "python/bus-fare", "python/shelf-label"


def replayed(path, unit, *settings):
    with open_evidence(path) as found:
        evidence = found.sound_run().runners["polyglot"].evidence
        chosen = load_settings(assignments=("sandbox=bubblewrap", *settings))
        with replayer(evidence, chosen).open((unit,)) as replay:
            return replay(unit)[:2]


@pytest.fixture
def run(tmp_path):
    return copied_run("polyglot", tmp_path / "run")


def test_an_honest_run_agrees():
    assert replayed(shared_run("polyglot"), PASSED) == ("agreed", "passed at attempt 1, and passed the audit")
    assert replayed(shared_run("polyglot"), FAILED) == ("agreed", "failed at attempt 2: wrong-answer")


def test_a_forged_pass_verifies_and_is_caught(run, tmp_path):
    def forge(result):
        test = result["attempts"][1]["test"]
        test.update(exit_code=0, tests={"passed": sorted(test["tests"]["passed"] + test["tests"]["failed"])})
        result["audit"] = {"altered": [], "duration_ms": 0}

    edit_result(run, "polyglot", FAILED, forge)
    rederive(run)
    bundle = sign(run, tmp_path / "forged.zip")
    assert (
        "2 of 2 tasks passed, 1 at the first attempt, 2 audited"
        in benchseal("verify", bundle, "--key", PUBLIC).stdout
    )
    done = benchseal("replay", bundle, "--key", PUBLIC, "--runner", "polyglot", expect=1)
    assert f"{FAILED}: attempt 2 passed in the bundle, but failed here" in done.stdout


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"shelf_label.py": "import os\nos._exit(0)"}, "passed the audit in the bundle, but here 4 of"),
        ({"../outside.txt": "text"}, "a file outside the task's folder"),
    ],
)
def test_forged_files_are_caught(run, files, said):
    edit_result(run, "polyglot", PASSED, lambda result: result["attempts"][0]["edit"].update(files=files))
    rederive(run)
    verdict, detail = replayed(run, PASSED)
    assert verdict == "disagreed"
    assert said in detail


def test_a_forged_failure_of_the_audit_is_caught(run):
    edit_result(run, "polyglot", PASSED, lambda result: result["audit"].update(altered=["setup.cfg"]))
    rederive(run)
    assert replayed(run, PASSED)[0] == "disagreed"


def test_a_plan_that_hides_a_test_file_from_the_audit_is_caught(run):
    edit_json(run / "polyglot/plan.json", lambda plan: plan["spec"]["tasks"][PASSED].update(fixed=[]))
    assert replayed(run, PASSED) == ("disagreed", "the plan misstates the task's files or its reference")


def test_a_timeout_under_the_replayers_shorter_limit_is_no_disagreement(run):
    files = {"shelf_label.py": "import time\ntime.sleep(600)\n"}
    message = {"content": whole(files)}
    edit_exchange(run, "polyglot", PASSED, 0, lambda _, sent: sent["choices"][0]["message"].update(message))
    edit_result(run, "polyglot", PASSED, lambda result: result["attempts"][0]["edit"].update(files=files))
    rederive(run)
    verdict, detail = replayed(run, PASSED, "polyglot.test_seconds=1")
    assert (verdict, detail.rpartition("; ")[2]) == ("not-replayed", "raise polyglot.test_seconds")


def test_a_task_is_trusted_only_by_its_hash(run):
    edit_json(
        run / "polyglot/plan.json", lambda plan: plan["spec"]["corpus"]["tasks"].update({PASSED: "0" * 64})
    )
    rederive(run)
    with pytest.raises(CannotProceed, match="holds none of those tasks"):
        replayed(run, PASSED)
