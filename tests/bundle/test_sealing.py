import errno
import os
import shutil
import unicodedata

import pytest

import benchseal
from benchseal import BadEvidence, CannotProceed
from benchseal.format.files import CHUNK
from benchseal.format.locks import runner_lock
from benchseal.signing.keys import private_pem
from tests.bundle.conftest import contents, problems, write_files
from tests.cli import benchseal as cli
from tests.forgery import KEY, OTHER_KEY, PUBLIC, edit_json, sign


def refusal(folder, error=CannotProceed, **options):
    before = set(folder.parent.iterdir())
    with pytest.raises(error) as raised:
        benchseal.seal(folder, folder.parent / "refused.zip", key=KEY, **options)
    assert set(folder.parent.iterdir()) == before
    return str(raised.value)


def test_the_same_run_and_key_give_the_same_bytes_and_leave_the_run_alone(run, sealed, tmp_path):
    for path in run.rglob("*.json"):
        path.chmod(0o600)
        os.utime(path, (1, 1))
    (run / ".DS_Store").touch()
    before = contents(run)
    benchseal.seal(run, tmp_path / "another name.zip", key=KEY)
    assert (tmp_path / "another name.zip").read_bytes() == (sealed / "bag.zip").read_bytes()
    assert contents(run) == before


def test_keygen_seal_and_verify_from_the_command_line(run, tmp_path):
    cli("keygen", key := tmp_path / "keys/mine")
    assert key.stat().st_mode & 0o777 == 0o600
    assert "never overwritten" in cli("keygen", key, expect=2).stderr
    cli("seal", run, "--key", key, "-o", tmp_path / "b.zip")
    cli("verify", tmp_path / "b.zip", "--key", f"{key}.pub", "--require", "anchors=executed")
    assert "never overwritten" in cli("seal", run, "--key", key, "-o", tmp_path / "b.zip", expect=2).stderr
    assert "is inside" in cli("seal", run, "--key", key, "-o", run / "b.zip", expect=2).stderr


def test_a_full_disk_leaves_no_part_of_a_bundle(run, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in refusal(run, OSError)


def test_seal_refuses_what_verify_would(run):
    edit_json(run / "anchors/summary.json", lambda summary: summary.update(claim="paper-benchmark"))
    assert 'claim is "paper-benchmark", but the records give "executed"' in refusal(run, BadEvidence)


def test_a_live_run_is_not_sealed(run):
    with runner_lock(run, "anchors"):
        assert "live run" in refusal(run)


def test_an_unfinished_run_is_sealed_as_what_it_is(run, tmp_path):
    shutil.rmtree(next(run.glob("anchors/units/give-up-*")))
    (run / "anchors/summary.json").unlink()
    benchseal.seal(run, tmp_path / "b.zip", key=KEY)
    report = benchseal.verify(tmp_path / "b.zip", keys=PUBLIC)
    assert report
    assert (report.runners["anchors"].status, report.runners["anchors"].claim) == ("incomplete", "none")


@pytest.mark.parametrize(
    "names",
    [["50%"], ["a\\b"], ["a\nb"], ["end "], [unicodedata.normalize("NFD", "é")], ["A", "a"], ["D/x", "d/y"]],
)
def test_names_that_other_tools_would_misread(own, names):
    assert "would misread" in refusal(write_files(own, dict.fromkeys(names, b"")))


def test_a_link_is_not_sealed(own):
    (own / "link").symlink_to("notes.txt")
    assert "link: is a link" in refusal(own)


@pytest.mark.parametrize(
    "form", [bytes, lambda pem: pem.replace(b"\n", b"\\n"), lambda pem: bytes(CHUNK - 30) + pem]
)
def test_a_private_key_stops_the_seal(own, form):
    (own / "oops").write_bytes(form(private_pem(OTHER_KEY)))
    assert "oops: holds a private key" in refusal(own)


def test_a_secret_stops_the_seal_and_a_placeholder_does_not(own, tmp_path, monkeypatch):
    (own / "log").write_text('none "-----BEGIN PRIVATE KEY-----" hunter2-hunter2-hunter2')
    monkeypatch.setenv("SERVICE_TOKEN", "hunter2-hunter2-hunter2")
    said = refusal(own)
    assert "log: holds the value of the environment variable SERVICE_TOKEN" in said
    assert "hunter2" not in said
    monkeypatch.setenv("SERVICE_TOKEN", "none")
    assert benchseal.seal(own, tmp_path / "b.zip", key=KEY).kind == "files"


def test_withheld_attachments_are_listed_and_can_be_checked_later(run, tmp_path):
    benchseal.seal(run, bag := tmp_path / "bag", key=KEY, withhold=["command.log"])
    assert not list(bag.rglob("command.log"))
    log = next(run.glob("anchors/units/write-*/command.log"))
    place = f"data/{log.relative_to(run)}"
    report = benchseal.verify(bag, keys=PUBLIC, require="executed", disclosed=[log])
    assert (report.verdict, len(report.withheld), report.disclosed) == ("verified", 3, {str(log): (place,)})
    assert place in cli("verify", bag, "--key", PUBLIC, "--details").stdout
    log.write_text("another story")
    assert problems(bag, disclosed=[log]) == {("disclosed", str(log))}
    shutil.copy(log, bag / place)
    assert problems(bag) == {("changed", place)}


def test_a_record_is_never_withheld(run, tmp_path):
    assert "a score rests on" in refusal(run, withhold=["record.json"])
    assert "matches no file" in refusal(run, withhold=["*.typo"])
    record = str(next(run.glob("anchors/units/give-up-*/record.json")).relative_to(run))
    assert ("withheld-record", f"data/{record}") in problems(sign(run, tmp_path / "b.zip", withhold=[record]))


@pytest.mark.parametrize(
    ("wanted", "met"),
    [("smoke", True), ("anchors=executed", True), ("real-data", False), ("polyglot=none", False)],
)
def test_require(sealed, wanted, met):
    assert bool(benchseal.verify(sealed / "bag.zip", keys=PUBLIC, require=wanted)) == met


@pytest.mark.parametrize(
    ("wanted", "said"), [("paper-benchmark", "Choose from"), ("anchor=smoke", "This run has anchors")]
)
def test_a_requirement_that_nothing_could_meet_is_a_usage_error(sealed, wanted, said):
    assert said in cli("verify", sealed / "bag.zip", "--require", wanted, expect=2).stderr


@pytest.mark.parametrize("wanted", ["none", "smoke", "anchors=smoke"])
def test_a_removed_runner_or_a_made_up_summary_meets_no_requirement(run, tmp_path, wanted):
    edit_json(run / "anchors/summary.json", lambda summary: summary.update(passed=3, claim="local-benchmark"))
    benchseal.seal(run, tmp_path / "own.zip", key=KEY, as_files=True)
    assert "no number in them was checked" in cli("verify", tmp_path / "own.zip", "--key", PUBLIC).stdout
    shutil.rmtree(run / "anchors")
    sign(run, tmp_path / "removed.zip")
    edit_json(run / "run.json", lambda manifest: manifest.update(runners=[]))
    sign(run, tmp_path / "unplanned.zip")
    for name in ("own.zip", "removed.zip", "unplanned.zip"):
        assert ("requirement", f"--require {wanted}") in problems(tmp_path / name, require=wanted)
