import pytest

from benchseal import verify
from benchseal.cli import invoke
from benchseal.signing.keys import private_pem
from tests.forgery import KEY, OTHER_KEY, PUBLIC, sign
from tests.runs import shared_run


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OURS", private_pem(KEY, None).decode())
    monkeypatch.setenv("THEIRS", private_pem(OTHER_KEY, None).decode())
    sign(shared_run("ipo"), tmp_path / "old.zip")
    sign(shared_run("anchors"), tmp_path / "new.zip")
    return tmp_path


def retract(*options):
    return invoke(["retract", "old.zip", "--key", "env:OURS", "--reason", "x", "-o", "r.json", *options])


def test_a_publisher_withdraws_a_run_and_names_its_replacement(here):
    before = (here / "old.zip").read_bytes()
    assert retract("--reason", "The  prompts\nleaked <b>", "--replaced-by", "new.zip") == 0
    report = verify("old.zip", keys=PUBLIC, retractions=["r.json"])
    outcome = report.retractions[0].outcome
    assert (report.verdict, outcome.reason) == ("retracted", "The prompts leaked <b>")
    assert outcome.replaced_by == verify("new.zip").manifest_sha256
    signed = (here / "r.json").read_bytes()
    assert (retract(), (here / "r.json").read_bytes(), (here / "old.zip").read_bytes()) == (2, signed, before)


@pytest.mark.parametrize(
    "options",
    [("--key", "env:THEIRS"), ("--reason", " "), ("--reason", "x" * 1001), ("--replaced-by", "old.zip")],
)
def test_a_retraction_that_would_say_nothing_is_refused(here, options):
    assert (retract(*options), (here / "r.json").exists()) == (2, False)
