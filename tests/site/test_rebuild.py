"""A rebuild loses nothing that someone signed."""

import shutil
from pathlib import Path

import pytest

from benchseal import verify
from benchseal.cli import invoke
from benchseal.format.authorship import AuthorshipOutcome, UnitAuthorship
from benchseal.signing.statements import sign_finding
from benchseal.verifier.checks import open_evidence
from tests.findings import REPLAYED
from tests.forgery import OTHER_KEY, OTHER_PUBLIC, PUBLIC, sign
from tests.once import built_once
from tests.site.conftest import replay_of
from tests.timestamp_authority import Authority

FROZEN = Path(__file__).parents[1] / "frozen/v1"
KEYS = ("--key", FROZEN / "signer.pub", "--key", PUBLIC)


def build(site, *words):
    return invoke(["site", *map(str, words), "-o", str(site)])


def signed(site):
    return {path.relative_to(site): path.read_bytes() for path in site.glob("*/*/*-????????????.*")}


def own_files(folder, key=None):
    (folder / "own").mkdir(exist_ok=True)
    (folder / "own/scores.csv").write_text("1")
    options = {"key": key} if key else {}
    return sign(folder / "own", folder / f"own-{bool(key)}.zip", kind="files", **options)


def first_site(folder):
    bundle = FROZEN / "bundle.zip"
    replayed = REPLAYED
    finding = UnitAuthorship("polyglot", "python/bus-fare", True, "consistent", "", 1, 9, 20.0)
    outcome = AuthorshipOutcome(
        *("consistent", replayed.replayed, replayed.machine, "1", "their-weights", {}, "cpu", "float32"),
        *(None, None, replayed.manifest_sha256, (finding,)),
    )
    (folder / "authorship.json").write_bytes(sign_finding(outcome, OTHER_KEY))
    authority = Authority(folder / "authority")
    with open_evidence(bundle) as opened:
        (folder / "stamp.tsr").write_bytes(authority.stamp(opened.stamped_bytes()))
    replay = replay_of(bundle, "agreed", folder / "replay.json")
    checks = ("--replay", replay, "--authorship", folder / "authorship.json")
    stamp = ("--timestamp", folder / "stamp.tsr", "--authority-cert", authority.root)
    assert build(folder / "site", bundle, *KEYS, *checks, *stamp) == 0


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copytree(built_once(first_site, "a site with findings") / "site", tmp_path / "site"))


def test_a_rebuild_keeps_runs_findings_and_timestamps_until_the_run_is_dropped(old, tmp_path):
    before = signed(old)
    (run,) = old.glob("runs/*")
    page = (run / "index.html").read_bytes()
    assert len(before) == 4
    assert build(old, own_files(tmp_path), *KEYS) == 0
    assert before.items() < signed(old).items()
    assert (run / "index.html").read_bytes() == page

    assert build(old, "--drop", "0123456789ab", *KEYS) == 2
    assert build(old, "--superseded", run.name, *KEYS) == 0
    assert before.items() < signed(old).items()
    assert build(old, *run.glob("bundle-*.zip"), "--drop", run.name, *KEYS) == 0
    assert [path.parts[0] for path in signed(old)] == ["files"]


def test_notes_stay_until_others_are_given(old, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "why.md").write_text("# Why")
    assert build(old, *KEYS, "--notes", notes) == 0
    page = (old / "notes/why.html").read_bytes()
    (notes / "why.md").unlink()
    assert build(old, *KEYS) == 0
    assert (old / "notes/why.html").read_bytes() == page
    assert build(old, *KEYS, "--notes", notes) == 0
    assert not list(old.rglob("why.*"))


def test_a_kept_run_needs_its_signers_key(old, tmp_path, capsys):
    before = signed(old)
    assert build(old, own_files(tmp_path, OTHER_KEY), "--key", OTHER_PUBLIC) == 1
    assert "--drop" in capsys.readouterr().err
    assert signed(old) == before


def test_a_timestamp_whose_authority_the_site_does_not_hold_is_kept_and_not_shown(old):
    before = signed(old)
    (old / "timestamp-authorities.pem").unlink()
    assert build(old, *KEYS) == 0
    assert signed(old) == before
    assert "It existed by" not in next(old.glob("runs/*/index.html")).read_text()


def test_the_same_content_under_another_key_does_not_replace_a_signature(tmp_path):
    site = tmp_path / "site"
    assert build(site, own_files(tmp_path)) == 0
    assert build(site, own_files(tmp_path, OTHER_KEY)) == 0
    assert build(site) == 0
    (new,), (earlier,) = site.glob("files/*/bundle-*.zip"), site.glob("files/*/earlier-*.zip")
    assert verify(new, keys=OTHER_PUBLIC) and verify(earlier, keys=PUBLIC)
