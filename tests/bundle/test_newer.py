"""Evidence from a newer benchseal is not called forged: it is checked as far as it can be."""

import json
import shutil

import pytest

from benchseal import CannotProceed, verify
from tests.cli import benchseal
from tests.forgery import PUBLIC, edit_json, sign
from tests.runs import copied_run


def new_runner(run, protocol="future-v1"):
    shutil.move(run / "polyglot", run / "future")
    edit_json(run / "run.json", lambda found: found.update(runners=["selfcheck", "future"]))
    edit_json(run / "future/plan.json", lambda plan: plan.update(protocol=protocol))


NEWER = {
    "runner": new_runner,
    "runner under a known protocol": lambda run: new_runner(run, "polyglot-v1"),
    "protocol": lambda run: edit_json(
        run / "polyglot/plan.json", lambda plan: plan.update(protocol="polyglot-v99")
    ),
    "module that is no protocol": lambda run: edit_json(
        run / "polyglot/plan.json", lambda plan: plan.update(protocol="shared-v1")
    ),
    "sandbox": lambda run: edit_json(
        run / "polyglot/plan.json", lambda plan: plan["spec"]["sandbox"].update(backend="microvm", cores=2)
    ),
}


@pytest.fixture(params=NEWER)
def newer(request, tmp_path):
    run = copied_run("polyglot", tmp_path / "run")
    NEWER[request.param](run)
    return run


def test_the_known_runners_are_reported_and_the_rest_asks_for_an_upgrade(newer, tmp_path):
    bundle = sign(newer, tmp_path / "b.zip")
    done = benchseal("verify", bundle, "--key", PUBLIC, expect=2)
    assert "2 of 2 reference solutions passed" in done.stdout
    assert "upgrade" in done.stderr
    assert "FAILED" not in done.stdout
    with pytest.raises(CannotProceed, match="upgrade"):
        verify(bundle, keys=PUBLIC)


def test_damage_beside_something_newer_still_fails(newer, tmp_path):
    edit_json(newer / "selfcheck/summary.json", lambda summary: summary.update(tasks=3))
    assert verify(sign(newer, tmp_path / "b.zip"), keys=PUBLIC).verdict == "failed"


def test_a_changed_file_of_an_unknown_runner_fails(tmp_path):
    new_runner(run := copied_run("polyglot", tmp_path / "run"))
    bundle = sign(run, tmp_path / "bundle")
    (bundle / "data/future/summary.json").write_text("{}")
    assert [problem.code for problem in verify(bundle, keys=PUBLIC).problems] == ["changed"]


def test_a_claim_that_rests_on_a_newer_protocol_is_not_judged(tmp_path):
    run = copied_run("polyglot", tmp_path / "run")
    edit_json(run / "selfcheck/plan.json", lambda plan: plan.update(protocol="selfcheck-v99"))
    bundle = sign(run, tmp_path / "b.zip")
    report = json.loads(benchseal("verify", bundle, "--require", "smoke", "--json", expect=2).stdout)
    assert (report["verdict"], list(report["unsupported"])) == ("unsupported", ["selfcheck", "polyglot"])
    assert "upgrade" in benchseal("compare", bundle, bundle, expect=2).stderr


def test_sigstores_timestamp_field_is_accepted(tmp_path):
    bundle = sign(copied_run("anchors", tmp_path / "run"), tmp_path / "bundle")
    stamps = {"timestampVerificationData": {"rfc3161Timestamps": [{"signedTimestamp": "MIIC"}]}}
    edit_json(next(bundle.glob("signatures/*")), lambda found: found["verificationMaterial"].update(stamps))
    assert verify(bundle, keys=PUBLIC)
