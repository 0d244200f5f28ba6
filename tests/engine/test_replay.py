"""The command around the replayers. Each runner's own tests show that a forgery is caught."""

import errno
import json
import os
import shutil

import pytest

from benchseal import verify
from benchseal.cli import invoke
from benchseal.errors import MachineFault
from benchseal.signing.keys import private_pem
from benchseal_runners.engine.links import with_link
from tests.cli import benchseal, sets
from tests.forgery import KEY, OTHER_KEY, OTHER_PUBLIC, PUBLIC, edit_result, rederive, sign
from tests.runs import copied_run, shared_run
from tests.sandboxes import require


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return sign(shared_run("ipo"), tmp_path_factory.mktemp("replay") / "b.zip")


def replay(bundle, *arguments, expect=0, **options):
    return benchseal("replay", bundle, "--key", PUBLIC, *arguments, expect=expect, **options)


def signed_replay(bundle, key, path, expect=0):
    variables = os.environ | {"REPLAYER": private_pem(key).decode()}
    replay(bundle, "--sign", "env:REPLAYER", "-o", path, env=variables, expect=expect)
    return path


def test_an_honest_run_of_each_sandboxed_runner_agrees_under_the_other_sandbox(tmp_path):
    runs = {"selfcheck": shared_run("polyglot"), "ipo": shared_run("ipo")}
    for runner, run in runs.items():
        used = json.loads((run / runner / "plan.json").read_bytes())["spec"]["sandbox"]["backend"]
        other = require("docker" if used == "bubblewrap" else "bubblewrap")
        outcome = json.loads(
            replay(sign(run, tmp_path / "b.zip"), "--json", *sets(f"sandbox={other}")).stdout
        )
        assert outcome["sandbox"] == other
        assert {finding["verdict"] for finding in outcome["findings"]} == {"agreed"}
        assert {finding["runner"] for finding in outcome["findings"]} == set(verify(run).runners)


def test_a_sample_follows_the_replayers_own_seed(bundle):
    def picked(*arguments):
        outcome = json.loads(replay(bundle, "--sample", "2", "--json", *arguments).stdout)
        return outcome["seed"], [finding["unit"] for finding in outcome["findings"]]

    seed, units = picked()
    assert len(units) == 2
    assert picked("--seed", seed) == (seed, units)
    assert picked()[0] != seed


def test_a_signed_replay_is_shown_and_never_counts_as_a_seal(bundle, tmp_path):
    theirs = signed_replay(bundle, OTHER_KEY, tmp_path / "theirs.json")
    own = signed_replay(bundle, KEY, tmp_path / "own.json")

    def said(*arguments, expect=0):
        return benchseal("verify", bundle, *arguments, expect=expect).stdout

    assert "(a key that you did not give; not the publisher's)" in said("--key", PUBLIC, "--replay", theirs)
    trusted = said("--key", PUBLIC, "--key", OTHER_PUBLIC, "--replay", theirs)
    assert f"3 agreed, 0 disagreed, 0 not replayed; by {OTHER_PUBLIC} (a key that you trust;" in trusted
    assert "replayed by another key" in trusted
    assert "replayed by its publisher only" in said("--key", PUBLIC, "--replay", own)
    assert "another signer" in said("--key", OTHER_PUBLIC, "--replay", theirs, expect=1)

    shutil.copy(theirs, (bag := sign(shared_run("ipo"), tmp_path / "bag")) / "signatures/r.sigstore.json")
    assert "never counts as a seal" in str(verify(bag, keys=OTHER_PUBLIC).problems)
    other = sign(shared_run("anchors"), tmp_path / "other.zip")
    assert "replay of another bundle" in str(verify(other, keys=PUBLIC, replays=[theirs]).problems)
    theirs.write_text(theirs.read_text().replace('"payload": "ey', '"payload": "Ey'))
    assert [problem.code for problem in verify(bundle, keys=PUBLIC, replays=[theirs]).problems] == ["replay"]


def test_a_disagreement_exits_1_and_can_be_signed(tmp_path):
    run = copied_run("ipo", tmp_path / "run")
    unit = json.loads((run / "ipo/plan.json").read_bytes())["units"][0]
    edit_result(
        run, "ipo", unit, lambda found: found["triples"][0].update(actual_output="'x'", expected_output="'x'")
    )
    rederive(run)
    forged = sign(run, tmp_path / "b.zip")
    assert verify(forged, keys=PUBLIC)
    outcome = signed_replay(forged, OTHER_KEY, tmp_path / "replay.json", expect=1)
    assert [warning.place for warning in verify(forged, keys=PUBLIC, replays=[outcome]).warnings] == [
        f"ipo {unit}"
    ]


def test_nothing_is_replayed_without_a_sandbox_or_from_a_bundle_that_does_not_verify(bundle, tmp_path):
    assert "only in a sandbox" in replay(bundle, *sets("sandbox=none"), expect=2).stderr
    no_engine = os.environ | {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    said = replay(bundle, *sets("sandbox=docker"), env=no_engine, expect=2).stdout
    assert "3 not replayed" in said
    assert "No Docker engine answers" in said
    assert "another signer" in benchseal("replay", bundle, "--key", OTHER_PUBLIC, expect=1).stderr


def fill_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


def lose_aider():
    raise MachineFault("Aider ended.")


@pytest.mark.parametrize("first", [fill_disk, lambda: with_link(("agreed", ""), "conversation", lose_aider)])
def test_a_fault_that_stops_one_unit_or_link_exits_2(bundle, monkeypatch, capsys, first):
    steps = [first, *[lambda: ("agreed", "")] * 2]
    monkeypatch.setattr("benchseal_runners.ipo.replay.compare", lambda *_: steps.pop(0)())
    assert invoke(["replay", str(bundle), "--key", PUBLIC, *sets("sandbox=bubblewrap", "jobs=1")]) == 2
    said = capsys.readouterr().out
    assert "Sample/1: stopped by a fault here: " in said
    assert "INCOMPLETE: a fault here stopped 1 task." in said


def test_anchors_are_never_replayed(tmp_path):
    said = replay(sign(shared_run("anchors"), tmp_path / "b.zip"), expect=2).stdout
    assert "never run" in said
    assert "Nothing could be replayed" in said
