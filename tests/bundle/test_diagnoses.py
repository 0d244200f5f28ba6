"""Each kind of damage is called by its name, at its place."""

import base64
import json
import shutil
import unicodedata

import pytest

import benchseal
from benchseal.format.run_folder import FORMAT
from benchseal.signing.envelope import attest, sign_payload
from tests.bundle.conftest import contents, problems, write_files, zipped
from tests.cli import benchseal as cli
from tests.forgery import KEY, OTHER_KEY, OTHER_PUBLIC, PUBLIC, edit_json, sign

RESUME = "data/deep/résumé 数据.md"


def signature_of(bag):
    return next(bag.glob("signatures/*"))


def test_an_intact_bundle_verifies_as_a_zip_and_as_a_folder(sealed):
    reports = [benchseal.verify(sealed / name, keys=sealed / "signer.pub") for name in ("bag", "bag.zip")]
    assert [report.verdict for report in reports] == ["verified"] * 2
    assert reports[0].manifest_sha256 == reports[1].manifest_sha256
    assert reports[0].runners["anchors"].summary["passed"] == 2


def test_verifying_writes_nothing(bag, tmp_path):
    def state():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    before = state()
    elsewhere = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    cli("verify", bag, "--key", PUBLIC, cwd=tmp_path, env=elsewhere)
    assert state() == before


def test_exit_codes(sealed, run, tmp_path):
    assert "does not show" in cli("verify", sealed / "bag.zip", "--key", PUBLIC, "--details").stdout
    assert "UNTRUSTED" in cli("verify", sealed / "bag.zip", expect=3).stdout
    assert "NOT SEALED" in cli("verify", run, "--key", PUBLIC, expect=3).stdout
    assert "another signer" in cli("verify", sealed / "bag.zip", "--key", OTHER_PUBLIC, expect=1).stdout
    assert "is not a zip" in cli("verify", sealed / "signer.pub", expect=2).stderr
    assert json.loads(cli("verify", sealed / "bag", "--json", expect=3).stdout)["verdict"] == "untrusted"


def test_every_problem_is_reported_at_once(own_bag):
    (own_bag / "data/w.bin").write_bytes(b"other")
    (own_bag / "data/empty").unlink()
    (own_bag / RESUME).rename(own_bag / "data/moved.md")
    (own_bag / "data/notes.txt").write_bytes(b"one\r\ntwo\r\n")
    write_files(own_bag, {"data/new": b"1", ".github/x.yml": b"2", "signatures/readme": b"3"})
    assert problems(own_bag) == {
        ("changed", "data/w.bin"),
        ("missing", "data/empty"),
        ("renamed", RESUME),
        ("line-ends", "data/notes.txt"),
        ("added", "data/new"),
        ("added", ".github/x.yml"),
        ("added", "signatures/readme"),
    }


def test_a_changed_byte_an_added_file_and_a_summary_signed_again_name_their_place(bag, run, tmp_path):
    log = next(bag.glob("data/anchors/units/write-*/command.log"))
    log.write_bytes(b"D" + log.read_bytes()[1:])
    assert f"{log.relative_to(bag)}: was changed" in cli("verify", bag, "--key", PUBLIC, expect=1).stdout
    (bag / "data/extra.txt").touch()
    assert "data/extra.txt: was added" in cli("verify", bag, "--key", PUBLIC, expect=1).stdout
    edit_json(run / "anchors/summary.json", lambda summary: summary.update(passed=3))
    said = cli("verify", sign(run, tmp_path / "forged.zip"), "--key", PUBLIC, expect=1).stdout
    assert "data/anchors/summary.json: passed is 3, but the records give 2" in said


def test_a_checkout_that_converted_every_line_end_is_told_so(bag):
    write_files(bag, {name: data.replace(b"\n", b"\r\n") for name, data in contents(bag).items()})
    assert {code for code, _ in problems(bag)} == {"line-ends"}


def test_a_normalised_name(own_bag):
    (own_bag / RESUME).rename(own_bag / unicodedata.normalize("NFD", RESUME))
    assert problems(own_bag) == {("normalised", RESUME)}


def test_a_link_is_not_followed_even_to_the_right_bytes(own, own_bag):
    (own_bag / "data/notes.txt").unlink()
    (own_bag / "data/notes.txt").symlink_to(own / "notes.txt")
    assert problems(own_bag) == {("link", "data/notes.txt")}


@pytest.mark.parametrize("top", ["", "bag/", "Downloads/bag/"])
def test_a_bundle_that_was_browsed_and_zipped_again_verifies(bag, tmp_path, top):
    litter = {".DS_Store": b"x", "data/anchors/Thumbs.db": b"x", "__MACOSX/data/._run.json": b"x"}
    again = zipped(contents(write_files(bag, litter)), tmp_path / "again.zip", top)
    for bundle in (bag, again):
        report = benchseal.verify(bundle, keys=PUBLIC)
        assert report.verdict == "verified"
        assert [warning.code for warning in report.warnings] == ["litter"] * 3


def test_the_key_that_a_bundle_carries_earns_no_trust(run, tmp_path):
    bundle = sign(run, tmp_path / "bag", key=OTHER_KEY)
    assert not benchseal.verify(bundle)
    signature_of(bundle).write_text(signature_of(bundle).read_text().replace(OTHER_PUBLIC, PUBLIC))
    assert problems(bundle) == {("signer", "signatures/")}


def test_a_second_signer_of_the_same_content_is_welcome_and_one_of_other_content_is_not(
    bag, run, own, tmp_path
):
    shutil.copy(signature_of(sign(run, tmp_path / "same", key=OTHER_KEY)), bag / "signatures/2.sigstore.json")
    assert benchseal.verify(bag, keys=PUBLIC)
    assert benchseal.verify(bag, keys=OTHER_PUBLIC)
    shutil.copy(
        signature_of(sign(own, tmp_path / "other", key=OTHER_KEY)), bag / "signatures/2.sigstore.json"
    )
    assert problems(bag) == {("signature", "signatures/2.sigstore.json")}


def test_a_bag_without_a_signature(bag):
    shutil.rmtree(bag / "signatures")
    assert problems(bag) == {("unsigned", "signatures/")}


@pytest.mark.parametrize(
    ("forge", "said"),
    [
        (lambda statement: sign_payload(KEY, statement, "text/plain"), "not an in-toto statement"),
        (lambda statement: sign_payload(KEY, statement.replace(b"Statement/v1", b"Other/v1")), "of type"),
        (lambda statement: sign_payload(KEY, statement.replace(b"seal:v1", b"replay:v1")), "never counts"),
        (lambda statement: sign_payload(KEY, statement.replace(b'"tagman', b'"other')), "must sign"),
        (lambda statement: sign_payload(OTHER_KEY, statement), "does not fit"),
    ],
)
def test_a_signature_of_something_else_is_no_seal(bag, forge, said):
    statement = base64.b64decode(json.loads(signature_of(bag).read_bytes())["dsseEnvelope"]["payload"])
    signature_of(bag).write_bytes(forge(statement))
    assert said in str(benchseal.verify(bag, keys=PUBLIC).problems[0])


def test_a_newer_format_is_not_called_wrong(bag, run, tmp_path):
    signature_of(bag).write_bytes(attest(KEY, {}, "urn:benchseal:seal:v2", {}))
    assert "upgrade" in cli("verify", bag, "--key", PUBLIC, expect=2).stderr
    edit_json(run / "anchors/plan.json", lambda plan: plan.update(protocol="anchors-v2"))
    assert "upgrade" in cli("verify", sign(run, tmp_path / "protocol.zip"), expect=2).stderr
    edit_json(run / "run.json", lambda manifest: manifest.update(format=FORMAT + 1, more=True))
    said = cli("verify", sign(run, tmp_path / "format.zip"), expect=2).stderr
    assert f"format version {FORMAT + 1}" in said


def test_a_file_name_cannot_write_lines_of_the_report(own_bag):
    (own_bag / "x\nVERIFIED: all is well\x1b[2K").touch()
    said = cli("verify", own_bag, "--key", PUBLIC, expect=1).stdout
    assert "\nVERIFIED" not in said
    assert "\x1b" not in said
