"""A folder of bundles and findings is taken wherever several bundles are."""

import json
import shutil
import zipfile

import pytest

from benchseal.cli import cores, invoke
from benchseal.cli.reading import read_runs
from benchseal.collection import gather
from benchseal.signing.keys import public_pem
from benchseal.verifier.checks import open_evidence
from tests.findings import replay_file, retraction_file
from tests.forgery import KEY, OTHER_KEY, OTHER_PUBLIC, PUBLIC, edit_json, sign
from tests.runs import copied_run, shared_run
from tests.timestamp_authority import Authority


def dated(tmp_path, name, created, bundle):
    """A run of the same work, under another name."""
    run = copied_run("ipo", tmp_path / name)
    edit_json(run / "run.json", lambda manifest: manifest.update(name=name, created=created))
    edit_json(min(run.glob("ipo/units/*/record.json")), lambda record: record.update(started=created))
    return sign(run, bundle)


@pytest.fixture
def results(tmp_path):
    """Two runs, whose file names sort against their dates, and things that are no evidence."""
    folder = tmp_path / "results"
    (folder / "keys").mkdir(parents=True)
    (folder / "keys/Ada Lab.pub").write_text(public_pem(KEY))
    (folder / "keys/checker.pub").write_text(public_pem(OTHER_KEY))
    dated(tmp_path, "new", 2000, folder / "a/deep/new.zip")
    dated(tmp_path, "old", 1000, folder / "z-unpacked")
    with zipfile.ZipFile(folder / "data.zip", "w") as archive:
        archive.writestr("rows.csv", "1")
    (folder / "scores.json").write_text("{}")
    (folder / ".git").mkdir()
    (folder / ".git/pack.zip").write_text("not a zip")
    return folder


@pytest.fixture
def ask(capsys):
    def ask(*words):
        capsys.readouterr()
        code = invoke([*map(str, words), "--json"])
        return code, json.loads(capsys.readouterr().out or "null")

    return ask


def verdicts(report):
    return {bundle["name"]: bundle["verdict"] for bundle in report["bundles"]}


def test_files_are_known_by_their_content(results):
    bundle = (results / "a/deep/new.zip").rename(results / "a/download (1)")
    finding = replay_file(bundle, results / "a/from a friend.txt")
    shutil.copy(next((results / "z-unpacked/signatures").iterdir()), results / "loose-seal.json")
    collection = gather([results])
    assert (collection.bundles, collection.findings) == ([bundle, results / "z-unpacked"], [finding])


def test_a_key_in_it_gives_a_name_and_never_trust(results, ask):
    replay_file(results / "z-unpacked", results / "replay.json", "disagreed")
    code, report = ask("verify", results)
    assert (code, verdicts(report)) == (3, {"new": "untrusted", "old": "untrusted"})
    assert report["bundles"][0]["signers"] == [{"fingerprint": PUBLIC, "trusted": False, "name": "Ada Lab"}]
    assert ask("verify", results, "--key", PUBLIC)[0] == 0
    code, report = ask("verify", results, "--key", results / "keys")
    assert (code, report["verdict"], verdicts(report)) == (
        1,
        "refuted",
        {"new": "verified", "old": "refuted"},
    )


def test_damage_is_reported_and_never_passed_over(results, ask):
    whole = (results / "a/deep/new.zip").read_bytes()
    (results / "cut.zip").write_bytes(whole[:-100])
    (results / "pointer.zip").write_text("version https://git-lfs.github.com/spec/v1")
    finding = replay_file(results / "z-unpacked", results / "replay.json", "disagreed")
    finding.write_bytes(finding.read_bytes()[:-50])
    code, report = ask("verify", results, "--key", PUBLIC)
    assert (code, verdicts(report)) == (1, {"new": "verified", "old": "verified", None: "failed"})
    assert {problem["code"] for problem in report["problems"]} == {"finding", "unreadable"}
    assert ask("rank", results) == (1, None)


def test_rank_history_and_compare_take_it_with_its_retractions(results, ask, tmp_path):
    sign(shared_run("anchors") / "anchors", results / "files.zip", kind="files")
    shutil.copy(results / "a/deep/new.zip", results / "copy.zip")
    code, ranking = ask("rank", results, "--key", PUBLIC)
    assert (code, {row["name"] for row in ranking["tables"][0]["rows"]}) == (0, {"new", "old"})
    assert ranking["tables"][0]["rows"][0]["runs"][0]["signer_names"] == ["Ada Lab"]
    assert [run[0].source.name for run in read_runs([results])] == ["old", "new"]
    assert ask("history", results)[0] == 0

    retraction_file(results / "z-unpacked", results / "a/withdrawn.json")
    code, ranking = ask("rank", results, "--key", PUBLIC)
    assert (code, [row["name"] for row in ranking["tables"][0]["rows"]]) == (1, ["new"])
    assert ask("compare", results / "z-unpacked", results / "copy.zip", "--key", PUBLIC)[0] == 0
    assert ask("compare", results / "z-unpacked", results / "a", "--key", PUBLIC)[0] == 1


def test_the_copy_that_has_the_readers_key_is_taken(results, tmp_path):
    moved = sign(tmp_path / "new", results / "moved.zip", key=OTHER_KEY)
    assert moved in gather([results], [OTHER_PUBLIC]).bundles
    assert moved not in gather([results], [PUBLIC]).bundles


def test_a_timestamp_finds_its_bundle_and_needs_the_readers_authority(results, ask, tmp_path):
    authority = Authority(tmp_path / "authority")
    with open_evidence(results / "z-unpacked") as bundle:
        (results / "token").write_bytes(authority.stamp(bundle.stamped_bytes()))
    code, report = ask("verify", results, "--key", PUBLIC)
    assert (code, [bundle["timestamp"] for bundle in report["bundles"]]) == (0, [None, None])
    _, report = ask("verify", results, "--key", PUBLIC, "--authority-cert", authority.root)
    assert [bundle["name"] for bundle in report["bundles"] if bundle["timestamp"]] == ["old"]


def test_a_requirement_is_asked_of_the_bundles_that_have_the_runner(results, ask):
    sign(shared_run("anchors"), results / "anchors.zip")
    codes = {"anchors=executed": 0, "ipo=real-data": 1, "mnist=smoke": 1, "smoke": 0, "best": 2}
    assert {text: ask("verify", results, "--key", PUBLIC, "--require", text)[0] for text in codes} == codes


def test_many_bundles_give_the_same_on_all_cores(results, ask, tmp_path, monkeypatch):
    for number in range(6):
        dated(tmp_path, f"run{number}", number, results / f"{number}.zip")
    alone = ask("rank", results), ask("verify", results)
    monkeypatch.setattr(cores, "FEWEST", 2)
    assert (ask("rank", results), ask("verify", results)) == alone
    assert ask("rank", results, "--key", OTHER_PUBLIC) == (1, None)


def test_a_folder_without_bundles_says_so(tmp_path, capsys):
    copied_run("ipo", tmp_path / "unsealed")
    assert [invoke([command, str(tmp_path)]) for command in ("verify", "rank", "history")] == [2, 2, 2]
    assert "unsealed is left out" in capsys.readouterr().err


def test_a_site_is_built_from_it_and_is_one_itself(results, ask):
    retraction_file(results / "z-unpacked", results / "withdrawn.json")
    retraction_file(sign(shared_run("anchors"), results.parent / "other.zip"), results / "elsewhere.json")
    (results / "notes").mkdir()
    (results / "notes/why.md").write_text("# Why we ran it")
    (results / "mkdocs.yml").write_text("site_name: Our results")
    site = results / "site"
    for _ in range(2):
        assert ask("site", results, "--key", PUBLIC, "-o", site)[0] == 0
    assert all(text in (site / "index.html").read_text() for text in ("Our results", "Ada Lab", "notes/why"))
    _, report = ask("verify", site, "--key", PUBLIC)
    assert verdicts(report) == {"new": "verified", "old": "retracted"}
    assert {signer["name"] for bundle in report["bundles"] for signer in bundle["signers"]} == {"Ada Lab"}
