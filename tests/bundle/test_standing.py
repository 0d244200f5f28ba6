"""Only the keys that the reader gave change a result's standing."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal import verify
from benchseal.cli import invoke
from benchseal.signing.keys import PrivateKey, fingerprint
from tests.findings import authorship_file, replay_file, retraction_file
from tests.forgery import KEY, OTHER_KEY, OTHER_PUBLIC, PUBLIC, sign
from tests.runs import shared_run
from tests.site.reading import golden_run

STRANGER = PrivateKey.from_private_bytes(bytes(range(2, 34)))
SIGNERS = {"publisher": KEY, "checker": OTHER_KEY, "stranger": STRANGER}
KEYS = [PUBLIC, OTHER_PUBLIC]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("standing")


@pytest.fixture(scope="module")
def full(folder):
    """All 225 Polyglot tasks, after a self-check."""
    return sign(golden_run("polyglot-local-benchmark", folder), folder / "full.zip")


@pytest.fixture(scope="module")
def small(folder):
    return sign(shared_run("polyglot"), folder / "small.zip")


@pytest.fixture(scope="module")
def signed(small, folder):
    """Each kind of file, by each kind of key."""
    makers = {
        "agreed": (replay_file, "agreed"),
        "disagreed": (replay_file, "disagreed"),
        "consistent": (authorship_file, "consistent"),
        "contradicted": (authorship_file, "contradicted"),
        "withdrawn": (retraction_file,),
    }
    return {
        (what, who): make(small, folder / f"{what}-{who}.json", *verdict, key=key)
        for what, (make, *verdict) in makers.items()
        for who, key in SIGNERS.items()
    }


@given(data=st.data())
def test_the_standing_follows_from_the_given_keys_alone(small, signed, data):
    chosen = data.draw(st.lists(st.sampled_from(list(signed)), max_size=4))
    expected = "declared"
    if any(what in ("disagreed", "contradicted") and who != "stranger" for what, who in chosen):
        expected = "refuted"
    elif ("withdrawn", "publisher") in chosen:
        expected = "retracted"
    elif {("agreed", "checker"), ("consistent", "checker")} <= set(chosen):
        expected = "checked"
    report = verify(small, keys=KEYS, replays=[signed[choice] for choice in chosen])
    assert report.runners["polyglot"].standing.level == expected
    assert report.verdict == (expected if expected in ("refuted", "retracted") else "verified")
    assert len(report.findings) == len(set(chosen))


@pytest.mark.parametrize(
    ("option", "file", "verdict"),
    [
        ("--replay", ("disagreed", "checker"), "refuted"),
        ("--authorship", ("contradicted", "checker"), "refuted"),
        ("--retraction", ("withdrawn", "publisher"), "retracted"),
    ],
)
def test_a_refuted_or_retracted_run_exits_1_and_says_why(small, signed, capsys, option, file, verdict):
    command = ["verify", str(small), "--key", PUBLIC, "--key", OTHER_PUBLIC, option, str(signed[file])]
    assert invoke(command) == 1
    first = capsys.readouterr().out.splitlines()[0]
    why = (OTHER_PUBLIC, "python/bus-fare") if verdict == "refuted" else ("The prompts leaked the tests",)
    assert first.startswith(verdict.upper()) and all(part in first for part in why)
    assert invoke([*command, "--json", "--require", "smoke"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["verdict"], [problem["code"] for problem in report["problems"]]) == (
        verdict,
        ["requirement"],
    )
    assert {runner["standing"]["level"] for runner in report["runners"].values()} == {verdict}
    assert not any(runner["meaning"]["shows"] for runner in report["runners"].values())


def test_a_strangers_word_is_shown_and_changes_nothing(small, signed):
    files = [signed[what, "stranger"] for what in ("disagreed", "contradicted", "withdrawn")]
    report = verify(small, keys=KEYS, replays=files, require="smoke")
    assert report.verdict == "verified"
    assert {warning.code for warning in report.warnings} == {"disagreement", "authorship", "retraction"}


def test_a_stranger_who_adds_a_signature_cannot_withdraw_a_run(signed, tmp_path):
    bundle = sign(shared_run("polyglot"), tmp_path / "bundle")
    theirs = sign(shared_run("polyglot"), tmp_path / "theirs", key=STRANGER)
    shutil.copytree(theirs / "signatures", bundle / "signatures", dirs_exist_ok=True)
    withdrawn = [signed["withdrawn", "stranger"]]
    assert verify(bundle, keys=KEYS, retractions=withdrawn).verdict == "verified"
    assert verify(bundle, keys=[PUBLIC, fingerprint(STRANGER)], retractions=withdrawn).verdict == "retracted"


@pytest.mark.parametrize(
    ("conversation", "inconclusive", "level"),
    [
        ("agreed", 0, "checked"),
        ("agreed", 20, "checked"),
        ("agreed", 30, "declared"),
        ("not-replayed", 0, "declared"),
    ],
)
def test_checked_takes_every_link_and_nearly_all_of_each_sample(
    full, tmp_path, conversation, inconclusive, level
):
    files = [
        replay_file(full, tmp_path / "replay.json", conversation=conversation),
        authorship_file(full, tmp_path / "authorship.json", inconclusive=inconclusive),
    ]
    report = verify(full, keys=KEYS, replays=files, require="checked")
    assert (report.runners["polyglot"].standing.level, bool(report)) == (level, level == "checked")


def test_a_sample_is_counted_over_the_scored_tasks_without_the_preflight(full, tmp_path):
    summary = verify(full).runners["polyglot"].summary
    tasks = [result["task"] for result in summary["results"]]
    sample = replay_file(
        full, tmp_path / "replay.json", units={tasks[0], *(f"preflight:{task}" for task in tasks)}
    )
    grades, conversations, _ = verify(full, keys=KEYS, replays=[sample]).runners["polyglot"].standing.links
    assert (grades.confirmed, grades.units, conversations.confirmed, conversations.units) == (
        1,
        225,
        1,
        214,
    ), "11 tasks got no reply"


def test_what_cannot_be_replayed_is_never_checked(tmp_path):
    bundle = sign(shared_run("anchors"), tmp_path / "bundle.zip")
    report = verify(
        bundle, keys=KEYS, replays=[replay_file(bundle, tmp_path / "replay.json")], require="checked"
    )
    assert (report.runners["anchors"].standing.level, report.verdict) == ("declared", "failed")


def test_a_claim_is_asked_of_each_runner_up_to_the_most_that_it_can_earn(full, small, tmp_path):
    anchors = sign(shared_run("anchors"), tmp_path / "anchors.zip")
    assert verify(full, keys=KEYS, require="local-benchmark")
    assert not verify(full, keys=KEYS, require="selfcheck=local-benchmark")
    assert not verify(small, keys=KEYS, require="local-benchmark")
    assert verify(anchors, keys=KEYS, require="executed")
    assert not verify(anchors, keys=KEYS, require="real-data")
