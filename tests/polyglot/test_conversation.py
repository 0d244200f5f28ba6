"""Forged conversations, each of which verifies, and passes its tests when they run again."""

import re

import pytest

from benchseal import verify
from benchseal.format.run_folder import unit_folder
from benchseal.verifier.checks import open_evidence
from benchseal_runners.config.loading import load_settings
from benchseal_runners.exercism.corpus import load_corpus
from benchseal_runners.exercism.languages import reference_files
from benchseal_runners.polyglot.replay import replayer
from tests.cli import benchseal, sets
from tests.forgery import PUBLIC, edit_attachment, edit_exchange, edit_json, rederive, sign
from tests.polyglot.replies import whole
from tests.runs import copied_run

FAILED, PASSED = "python/bus-fare", "python/shelf-label"


def reference(task):
    [data] = reference_files(load_corpus("samples").select()[task]).values()
    return data.decode()


def conversation(path, unit):
    with open_evidence(path) as found:
        evidence = found.sound_run().runners["polyglot"].evidence
        with replayer(evidence, load_settings(assignments=["sandbox=bubblewrap"])).open((unit,)) as replay:
            verdict, _, link = replay(unit)
    return verdict, link.verdict, link.detail


@pytest.fixture
def run(tmp_path):
    return copied_run("polyglot", tmp_path / "run")


def paste_into_log(run, text):
    """Into the log and into the request that quotes it, as a forged run would have them."""
    marker = "short test summary info"

    def pasted(quoting):
        start = quoting.rindex("\n", 0, quoting.index(marker)) + 1
        return f"{quoting[:start]}{text}\n{quoting[start:]}"

    def change(request, _):
        [message] = [message for message in request["messages"] if marker in message["content"]]
        message["content"] = pasted(message["content"])

    edit_attachment(run, "polyglot", FAILED, "test-1.log", pasted)
    edit_exchange(run, "polyglot", FAILED, -1, change)


def replay_command(bundle, expect):
    assert verify(bundle, keys=PUBLIC)
    options = ("--key", PUBLIC, "--runner", "polyglot", *sets("sandbox=bubblewrap", "jobs=1"))
    return benchseal("replay", bundle, *options, expect=expect).stdout


def test_a_wrong_reply_and_a_log_with_the_solution_are_named(run, tmp_path):
    wrong = whole({"shelf_label.py": "def label(*_):\n    return ''"})
    edit_exchange(
        run, "polyglot", PASSED, 0, lambda _, sent: sent["choices"][0]["message"].update(content=wrong)
    )
    paste_into_log(run, reference(FAILED).strip())
    said = replay_command(sign(run, tmp_path / "forged.zip"), expect=1)
    assert f"{PASSED}: shelf_label.py of attempt 1 is not what the reply wrote" in said
    assert f"{FAILED}: test-1.log quotes the reference solution" in said


def test_a_request_with_the_reference_pasted_in_is_named(run, tmp_path):
    def change(request, _):
        request["messages"][-1]["content"] += reference(PASSED)

    edit_exchange(run, "polyglot", PASSED, 0, change)
    said = replay_command(sign(run, tmp_path / "forged.zip"), expect=1)
    assert re.search(rf"disagreed: {PASSED}: message \d+ of request 1 has ", said)
    assert f"  agreed: {FAILED}\n" in said


def test_a_hint_in_the_log_disagrees(run):
    paste_into_log(run, "Children travel at half price.")
    said = "test-1.log has the line 'Children travel at half price.', which the tests do not print"
    assert conversation(run, FAILED) == ("disagreed", "disagreed", said)


def test_a_request_must_quote_the_sealed_log(run):
    edit_attachment(
        run, "polyglot", FAILED, "test-1.log", lambda log: log.replace("collected", "\ncollected")
    )
    verdict, _, detail = conversation(run, FAILED)
    assert (verdict, "of request 2 has" in detail) == ("disagreed", True)


def test_a_withheld_transcript_is_reported_as_not_checked(run, tmp_path):
    withheld = [f"{unit_folder('polyglot', PASSED)}/exchanges.jsonl"]
    said = replay_command(sign(run, tmp_path / "b.zip", withhold=withheld), expect=0)
    assert f"agreed: {FAILED}, {PASSED}" in said
    assert "conversation: 1 agreed, 0 disagreed, 1 not checked" in said
    assert f"not checked: {PASSED}: its transcript is withheld" in said


def test_another_prompt_is_reported_as_not_checked(run):
    edit_json(run / "polyglot/plan.json", lambda plan: plan["spec"]["prompts"].update(test_failures="0" * 64))
    rederive(run)
    said = "the run used another prompt; set polyglot.test_failures to the same text"
    assert conversation(run, PASSED) == ("agreed", "not-replayed", said)
