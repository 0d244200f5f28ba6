"""A bundle made under Landlock replays under Docker, and the reverse."""

import json

import pytest

from benchseal import verify
from tests.cli import benchseal, sets
from tests.forgery import PUBLIC, sign
from tests.runs import shared_run
from tests.sandboxes import require


@pytest.mark.parametrize(("made", "replayed"), [("landlock", "docker"), ("docker", "landlock")])
@pytest.mark.parametrize("runner", ["polyglot", "ipo"])
def test_every_unit_and_conversation_agrees(runner, made, replayed, tmp_path):
    """A Polyglot run includes its self-check."""
    run = shared_run(runner, f"sandbox={require(made)}")
    plans = [json.loads(path.read_bytes()) for path in run.glob("*/plan.json")]
    assert {plan["spec"]["sandbox"]["backend"] for plan in plans} == {made}

    options = ("--key", PUBLIC, "--json", *sets(f"sandbox={require(replayed)}"))
    outcome = json.loads(benchseal("replay", sign(run, tmp_path / "b.zip"), *options).stdout)
    findings = outcome["findings"]
    assert outcome["sandbox"] == replayed
    assert {one["verdict"] for found in findings for one in (found, *found.get("links", ()))} == {"agreed"}
    assert {found["runner"] for found in findings} == set(verify(run).runners)
