import json
import shutil

import pytest

from benchseal.verifier.checks import open_evidence
from benchseal_runners.config.loading import load_settings
from benchseal_runners.ipo.replay import replayer
from tests.cli import benchseal
from tests.forgery import edit_attachment, edit_exchange, edit_result, rederive
from tests.ipo.small_run import small_run
from tests.model_double import ModelDouble, reply


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    def script(body):
        if "whole program" in body["messages"][0]["content"]:
            return "<think>```python\ndef draft(): pass\n```</think>```python\ndef f(): pass\n```"
        sent = reply("<answer>1</answer>")
        sent["choices"][0]["message"]["reasoning_content"] = "Hmm."
        return sent

    with ModelDouble(script) as double:
        folder = tmp_path_factory.mktemp("ipo")
        settings = (*double.settings, "sandbox=bubblewrap", "ipo.ids=1", "ipo.answers=1")
        return {
            "answer:1": small_run(folder / "answers", *settings),
            "program": small_run(folder / "programs", *settings, "ipo.programs=model", "ipo.answers=0"),
        }


def links(run):
    with open_evidence(run) as found:
        replaying = replayer(
            found.sound_run().runners["ipo"].evidence,
            load_settings(assignments=["sandbox=bubblewrap", "jobs=1"]),
        )
        with replaying.open(replaying.units) as replay:
            return [(link.verdict, link.detail) for unit in replaying.units for link in replay(unit)[2:]]


def test_an_honest_run_with_thinking_agrees(honest):
    assert [[verdict for verdict, _ in links(run)] for run in honest.values()] == [["agreed"], ["agreed"]]


@pytest.mark.parametrize(("withhold", "code"), [((), 0), (("--withhold", "exchanges.jsonl"), 2)])
def test_a_replay_agrees_only_if_it_checked_a_conversation(honest, tmp_path, withhold, code):
    key, bundle = tmp_path / "key", tmp_path / "bundle.zip"
    benchseal("keygen", key)
    benchseal("seal", honest["answer:1"], "--key", key, "-o", bundle, *withhold)
    # Whichever unit the seed draws, the sample has the conversation.
    for seed in "01":
        done = benchseal(
            "replay", bundle, "--sample", 1, "--seed", seed, "--set", "sandbox=bubblewrap", expect=code
        )
        assert ("AGREED" in done.stdout) == (code == 0)


def test_empty_thinking_that_the_server_dropped_is_put_back_if_the_tokens_show_it(tmp_path):
    starts = [["<think>", "\n\n", "</think>", "\n\n"], ["\n", "</", "think>"], []]

    def script(_body):
        sent, tokens = reply("<answer>1</answer>"), [*starts.pop(0), "<answer>", "1", "</answer>", ""]
        sent["choices"][0]["logprobs"] = {"content": [{"token": token} for token in tokens]}
        return sent

    with ModelDouble(script) as double:
        run = small_run(
            tmp_path / "run", *double.settings, "sandbox=bubblewrap", "ipo.ids=1", "ipo.answers=3"
        )
    with open_evidence(run) as found:
        units = found.sound_run().runners["ipo"].evidence.units
    grades = [units[f"answer:{number}"].result.grade for number in (1, 2, 3)]
    assert [grade == "malformed" for grade in grades] == [False, False, True]
    assert [verdict for verdict, _ in links(run)] == ["agreed"] * 3


@pytest.mark.parametrize("kind", ["answer:1", "program"])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda request, _: request["messages"][0].update(content="It is 7."), "message 1 of request 1 has"),
        (lambda _, sent: sent["choices"][0]["message"].update(content="No idea."), "is not the reply"),
    ],
)
def test_a_changed_request_or_reply_disagrees(honest, tmp_path, kind, change, said):
    run = shutil.copytree(honest[kind], tmp_path / "run")
    [unit] = [unit for unit in json.loads((run / "ipo/plan.json").read_bytes())["units"] if kind in unit]
    edit_exchange(run, "ipo", unit, 0, change)
    [(verdict, detail)] = links(run)
    assert (verdict, said in detail) == ("disagreed", True)


def test_what_else_could_steer_or_pick_a_reply_disagrees(honest, tmp_path):
    run = shutil.copytree(honest["answer:1"], tmp_path / "run")

    def detail():
        rederive(run)
        [(verdict, said)] = links(run)
        assert verdict == "disagreed"
        return said

    edit_exchange(run, "ipo", "answer:1", 0, lambda request, _: request.update(grammar="root ::= [1]"))
    assert "other parameters than its record" in detail()
    edit_result(
        run, "ipo", "answer:1", lambda one: one["exchanges"][0]["parameters"].update(grammar="root ::= [1]")
    )
    assert "sets 'grammar'" in detail()
    edit_attachment(run, "ipo", "answer:1", "exchanges.jsonl", lambda text: text * 2)
    edit_result(
        run,
        "ipo",
        "answer:1",
        lambda one: one["exchanges"].insert(0, {**one["exchanges"][0], "duration_ms": 0}),
    )
    assert "asked 2 times" in detail()
    edit_result(run, "ipo", "answer:1", lambda one: one["exchanges"][0].update(outcome="transient"))
    assert "recorded as a fault" in detail()
    edit_attachment(run, "ipo", "answer:1", "exchanges.jsonl", lambda text: text.replace("Hmm", "Aha"))
    assert "does not have the hashes" in detail()
