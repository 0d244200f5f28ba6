"""`seal BUNDLE --key ANOTHER` adds a signature, and changes nothing that was signed."""

import json
from pathlib import Path

import pytest

import benchseal
from benchseal.signing.keys import private_pem
from tests.bundle.conftest import contents
from tests.cli import benchseal as cli
from tests.findings import replay_file, retraction_file
from tests.forgery import KEY, OTHER_KEY, OTHER_PUBLIC, PUBLIC

FROZEN = Path(__file__).parents[1] / "frozen/v1"


@pytest.mark.parametrize("source", ["bag", "bag.zip"])
def test_only_a_signature_is_added_and_either_key_verifies(sealed, tmp_path, source):
    twice = benchseal.seal(sealed / source, tmp_path / "twice", key=OTHER_KEY)
    before, after = contents(sealed / "bag"), contents(tmp_path / "twice")
    (added,) = after.keys() - before.keys()
    assert added.startswith("signatures/")
    assert before.items() <= after.items()
    assert (twice.signer, twice.other_signers) == (OTHER_PUBLIC, (PUBLIC,))
    for key in (PUBLIC, OTHER_PUBLIC):
        assert benchseal.verify(tmp_path / "twice", keys=key).verdict == "verified"


def test_a_bundle_of_the_first_release_keeps_its_hash_and_its_replay(tmp_path):
    (tmp_path / "key").write_bytes(private_pem(OTHER_KEY))
    arguments = (FROZEN / "bundle.zip", "--key", tmp_path / "key", "-o", tmp_path / "new.zip", "--json")
    twice = json.loads(cli("seal", *arguments).stdout)
    report = benchseal.verify(tmp_path / "new.zip", keys=OTHER_PUBLIC, replays=[FROZEN / "replay.json"])
    assert (report.verdict, len(report.replays)) == ("verified", 1)
    assert twice["manifest_sha256"] == benchseal.verify(FROZEN / "bundle.zip").manifest_sha256


def test_an_added_signature_lets_no_stranger_retract_and_no_checker_check(sealed, tmp_path):
    benchseal.seal(sealed / "bag.zip", twice := tmp_path / "twice.zip", key=OTHER_KEY)
    retractions = [retraction_file(twice, tmp_path / "retraction", key=OTHER_KEY)]
    assert benchseal.verify(twice, keys=PUBLIC, retractions=retractions).verdict == "verified"
    assert benchseal.verify(twice, keys=OTHER_PUBLIC, retractions=retractions).verdict == "retracted"
    replays = [replay_file(twice, tmp_path / "replay")]
    assert benchseal.verify(twice, keys=[PUBLIC, OTHER_PUBLIC], replays=replays).replays[0].by_publisher


def test_what_is_refused_writes_nothing(bag, tmp_path):
    with pytest.raises(benchseal.CannotProceed, match="signed already"):
        benchseal.seal(bag, tmp_path / "new.zip", key=KEY)
    with pytest.raises(benchseal.CannotProceed, match="cannot change"):
        benchseal.seal(bag, tmp_path / "new.zip", key=OTHER_KEY, withhold="*.log")
    (bag / "data/added.txt").touch()
    with pytest.raises(benchseal.BadEvidence, match=r"added\.txt"):
        benchseal.seal(bag, tmp_path / "new.zip", key=OTHER_KEY)
    assert not (tmp_path / "new.zip").exists()
