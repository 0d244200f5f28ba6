"""What `verify` prints, in short and with `--details`."""

import re
from pathlib import Path

from tests.cli import benchseal
from tests.forgery import edit_json, rederive
from tests.runs import copied_run

FROZEN = Path(__file__).parents[1] / "frozen/v1"
BUNDLE = (FROZEN / "bundle.zip", "--key", FROZEN / "signer.pub")


def test_a_bundle_of_five_runners_fits_a_screen():
    text = benchseal("verify", *BUNDLE).stdout
    assert len(text.splitlines()) <= 20
    assert re.match(r"VERIFIED: .*\n  signer +SHA256:\S+ \(trusted\)", text)
    assert re.findall(r"^  (\w+) +(\S+) \(\w", text, re.MULTILINE)[1:] == [
        *((runner, "smoke") for runner in ("selfcheck", "polyglot", "mnist", "ipo")),
        ("anchors", "executed"),
    ]
    assert re.search(
        r"\) +0/2 answers correct; .*\n +model double \(a test double\), authorship only declared", text
    )
    assert "3 deviations and 6 withheld files" in text


def test_the_details_give_a_shared_deviation_once():
    text = benchseal("verify", *BUNDLE, "--details").stdout
    assert text.count("CPU limit was 2") == 1
    assert "Deviations of selfcheck, polyglot, ipo:" in text
    assert text.count("(SHA-256 ") == 6


def test_a_change_that_lowers_the_claim_is_never_left_to_the_details(tmp_path):
    run = copied_run("polyglot", tmp_path / "run")
    edit_json(run / "polyglot/plan.json", lambda plan: plan["spec"]["rules"].update(test_seconds=900))
    rederive(run)
    assert "changed from the protocol: test-seconds" in benchseal("verify", run, expect=3).stdout


def test_many_warnings_are_counted_but_every_problem_is_given(tmp_path):
    run = copied_run("polyglot", tmp_path / "run")
    for number in range(30):
        (run / f"stray-{number}").touch()
        (run / f"added-{number}").mkdir()
        (run / f"added-{number}/record.json").touch()
    text = benchseal("verify", run, expect=1).stdout
    assert (text.count("stray-"), text.count("added-")) == (3, 30)
    assert "and 27 more like that" in text
    assert benchseal("verify", run, "--details", expect=1).stdout.count("stray-") == 30
