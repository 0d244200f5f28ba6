"""What users stored with a release opens in every later one. Nothing in tests/frozen may ever be changed.

A release's folder there holds bundles of its new protocols, signed replays and the public key. v1 also has a
half-finished run of each protocol, and the project and settings that made them. Polyglot's transcripts are
left out, since they hold Aider's prompts.
"""

import json
import shutil
import zipfile
from pathlib import Path

import msgspec
import pytest

from benchseal import seal, verify
from benchseal.signing.findings import read_findings
from benchseal_runners.exercism.corpus import load_corpus
from benchseal_runners.mnist.sources import source_sha256
from benchseal_runners.sandbox import sandbox_record
from tests.cli import benchseal, sets
from tests.forgery import edit_json
from tests.goldens import FROZEN, stored_runs, summaries_in
from tests.model_double import ModelDouble
from tests.polyglot.replies import References

V1 = FROZEN / "v1"
KEY = V1 / "signer.pub"
RELEASES = sorted(str(key.parent.relative_to(FROZEN)) for key in FROZEN.glob("**/signer.pub"))
REPLAYS = sorted(str(path.relative_to(FROZEN)) for path in FROZEN.glob("**/replay*.json"))
RUNNERS = ("selfcheck", "polyglot", "mnist", "ipo", "anchors", "course")
CLAIMS = {
    "bundle.zip": {
        "selfcheck": "smoke",
        "polyglot": "smoke",
        "mnist": "smoke",
        "ipo": "smoke",
        "anchors": "executed",
    },
    "course.zip": {"mnist": "executed"},
}


def go_on(project, kind, run, *options):
    """Run one protocol under the project's own settings."""
    answer = "<think>A guess.</think><answer>0</answer>"
    tasks = load_corpus(str(project / "corpus")).select().values()
    with ModelDouble(References(tasks) if kind == "polyglot" else lambda _: answer, context=32768) as double:
        if kind == "course":
            (project / "benchseal.toml").write_text('[course]\ndir = "course"\ndevice = "cpu"\n')
        chosen = sets(f"model.base_url={double.base_url}")
        benchseal("run", kind, "--out", run, *chosen, *options, cwd=project)


def bundles_of(release):
    return sorted(path for path in (FROZEN / release).glob("*.zip") if path.name != "unfinished.zip")


def test_every_frozen_protocol_has_a_bundle_that_verifies():
    bundled = set()
    for release in RELEASES:
        for bundle in bundles_of(release):
            report = verify(bundle, keys=FROZEN / release / "signer.pub")
            assert report, (bundle, report.verdict, report.problems)
            bundled |= {runner.protocol for runner in report.runners.values()}
    assert bundled == {summary["protocol"] for summary in summaries_in(stored_runs().values())}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_bundle_verifies_with_its_claims(name):
    report = verify(V1 / name, keys=KEY)
    assert report, report.problems
    assert {runner: found.claim for runner, found in report.runners.items()} == CLAIMS[name]


@pytest.mark.parametrize("release", RELEASES)
def test_bundles_and_a_signed_replay_render(release, tmp_path):
    replays = [part for path in (FROZEN / release).glob("replay*.json") for part in ("--replay", path)]
    key = FROZEN / release / "signer.pub"
    benchseal("site", *bundles_of(release), "--key", key, *replays, "-o", tmp_path / "site")
    assert "double" in (tmp_path / "site/index.html").read_text()


@pytest.mark.parametrize("replay", REPLAYS)
def test_a_bundle_replays_as_it_did_at_its_release(replay):
    """All releases use the tasks in v1's project."""
    signed = FROZEN / replay
    bundle = signed.with_name(signed.stem.replace("replay", "bundle") + ".zip")
    key = signed.with_name("signer.pub")
    # Where Polyglot's transcripts are withheld, the replay is incomplete.
    code = 2 if any("polyglot/" in name and "exchanges" in name for name in verify(bundle).withheld) else 0
    now = json.loads(
        benchseal("replay", bundle, "--key", key, "--json", cwd=V1 / "project", expect=code).stdout
    )
    then = msgspec.to_builtins(read_findings([signed])[0].outcome)
    assert agreed(now) >= agreed(then) != set()


def agreed(outcome):
    return {(one["runner"], one["unit"]) for one in outcome["findings"] if one["verdict"] == "agreed"}


@pytest.mark.parametrize("kind", RUNNERS)
def test_a_half_finished_run_resumes_and_is_sealed(kind, tmp_path):
    project = shutil.copytree(V1 / "project", tmp_path / "project")
    with zipfile.ZipFile(V1 / "unfinished.zip") as archive:
        archive.extractall(tmp_path)
    run = tmp_path / kind
    # The first release kept a course in the folder of `mnist`.
    began_as = "mnist" if kind == "course" else kind
    assert verify(run).runners[began_as].status == "incomplete"
    finished = {
        Path(str(path).replace(f"/{began_as}/units/", f"/{kind}/units/")): path.read_bytes()
        for path in run.glob("*/units/*/*")
    }
    assert finished

    # A run resumes only with the cores and limits that it began with, and these are this machine's.
    here = msgspec.to_builtins(sandbox_record("bubblewrap"))
    limits = {name: here[name] for name in ("cpus", "enforced")}
    for plan in run.glob("*/plan.json"):
        edit_json(plan, lambda found: found["spec"].get("sandbox", {}).update(limits))

    go_on(project, kind, run, "--resume")
    assert {path: path.read_bytes() for path in finished} == finished
    benchseal("keygen", tmp_path / "key")
    seal(run, tmp_path / "bundle.zip", key=tmp_path / "key")
    assert verify(tmp_path / "bundle.zip", keys=tmp_path / "key.pub").runners[kind].status == "complete"
    if kind == "mnist":
        check_each_unit_names_its_source(run, finished)


def test_a_course_that_cannot_resume_under_other_settings_still_verifies(tmp_path):
    with zipfile.ZipFile(V1 / "unfinished.zip") as archive:
        archive.extractall(tmp_path)
    course = shutil.copytree(V1 / "project/course", tmp_path / "changed")
    (course / "one/train.py").write_text("pass")
    chosen = sets(f"course.dir={course}", "course.device=cpu")
    benchseal("run", "course", "--out", tmp_path / "course", "--resume", *chosen, expect=2)
    report = verify(tmp_path / "course")
    assert not report.problems
    assert {name: runner.status for name, runner in report.runners.items()} == {"course": "incomplete"}


def check_each_unit_names_its_source(run, finished_before):
    """The lessons' source has changed since the release."""
    planned = json.loads((run / "mnist/plan.json").read_bytes())["spec"]["lessons"]
    records = {
        path: json.loads(path.read_bytes())["result"] for path in run.glob("mnist/units/*/record.json")
    }
    for path, result in records.items():
        then, now = planned[result["lesson"]]["source_sha256"], source_sha256(result["lesson"])
        assert then != now
        assert result["config"]["source_sha256"] == (then if path in finished_before else now)
        assert result.get("source_sha256") == (None if path in finished_before else now)
    assert "source-changed" in [one.code for one in verify(run).runners["mnist"].deviations]
    later = next(path for path in records if path not in finished_before)
    edit_json(later, lambda record: record["result"].pop("source_sha256"))
    assert "config.source_sha256" in str(verify(run).problems[0])
