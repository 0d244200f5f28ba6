"""From a real run with a tiny model to a signed finding. Commands run in this process, which has torch."""

import json
import shutil

import pytest

from benchseal import verify
from benchseal.cli import invoke
from benchseal.format.run_folder import unit_folder
from benchseal.protocols.shared.model import ModelIdentity
from benchseal.signing.keys import private_pem
from benchseal_runners.authorship import checking
from benchseal_runners.authorship.weights import find_weights
from tests.authorship.tiny_model import TinyModel
from tests.forgery import KEY, OTHER_KEY, OTHER_PUBLIC, PUBLIC, edit_exchange, sign
from tests.ipo.small_run import small_run
from tests.model_double import ModelDouble


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return TinyModel(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    with ModelDouble(lambda body: tiny.respond(body["messages"], 8)) as double:
        settings = (*double.settings, f"model.files={tiny.folder}", "ipo.ids=1", "ipo.answers=3")
        return small_run(tmp_path_factory.mktemp("authorship") / "run", *settings, "sandbox=bubblewrap")


@pytest.fixture
def authorship(tiny, capsys, monkeypatch):
    monkeypatch.setenv("CHECKER", private_pem(OTHER_KEY).decode())
    monkeypatch.setenv("PUBLISHER", private_pem(KEY).decode())

    def check(bundle, *options, expect=0, weights=tiny.folder):
        code = invoke([*map(str, ("authorship", bundle, "--key", PUBLIC, "--weights", weights, *options))])
        said = capsys.readouterr()
        assert code == expect, said
        return said.out or said.err

    return check


def test_a_signed_finding_shows_who_checked_how_much(run, authorship, tmp_path, capsys):
    bundle, theirs, own = sign(run, tmp_path / "b.zip"), tmp_path / "theirs.json", tmp_path / "own.json"
    assert "CONSISTENT: the replies of 3 checked tasks" in authorship(
        bundle, "--sign", "env:CHECKER", "-o", theirs
    )
    authorship(bundle, "--sample", 2, "--sign", "env:PUBLISHER", "-o", own)

    def status(keys, *files):
        return verify(bundle, keys=keys, authorships=files).runners["ipo"].authorship

    assert status(PUBLIC) == "authorship only declared"
    assert status(PUBLIC, own) == "authorship checked on 2 of 3 by its publisher only"
    assert status(PUBLIC, own, theirs) == "authorship checked on 3 of 3 by an unknown key"
    assert status([PUBLIC, OTHER_PUBLIC], theirs) == "authorship checked on 3 of 3 by another key"
    given = [str(bundle), "--key", PUBLIC, "--key", OTHER_PUBLIC, "--authorship", str(theirs)]
    assert invoke(["verify", *given]) == 0
    assert "3 consistent, 0 contradicted, 0 inconclusive, against tiny" in capsys.readouterr().out
    assert invoke(["rank", *given]) == 0
    assert "), checked" in capsys.readouterr().out


def test_a_scripted_reply_exits_1_and_names_its_unit(run, authorship, tmp_path):
    forged = shutil.copytree(run, tmp_path / "run")
    script = {"content": "<answer>[1, 2, 3]</answer>"}
    edit_exchange(forged, "ipo", "answer:2", 0, lambda _, sent: sent["choices"][0].update(message=script))
    bundle, finding = sign(forged, tmp_path / "b.zip"), tmp_path / "finding.json"
    said = authorship(bundle, "--sign", "env:CHECKER", "-o", finding, expect=1)
    assert "contradicted: answer:2: in reply 1, token 1 is '<'" in said
    assert (
        verify(bundle, keys=PUBLIC, authorships=[finding]).runners["ipo"].authorship
        == "authorship only declared"
    )
    report = verify(bundle, keys=[PUBLIC, OTHER_PUBLIC], authorships=[finding])
    assert (report.verdict, report.runners["ipo"].authorship) == ("refuted", "authorship contradicted")
    assert [warning.place for warning in report.warnings] == ["ipo answer:2"]
    other = verify(sign(run, tmp_path / "honest.zip"), keys=PUBLIC, authorships=[finding])
    assert [problem.code for problem in other.problems] == ["authorship"]


def test_a_withheld_transcript_is_inconclusive(run, authorship, tmp_path):
    bundle = sign(run, tmp_path / "b.zip", withhold=[f"{unit_folder('ipo', 'answer:1')}/exchanges.jsonl"])
    outcome = json.loads(authorship(bundle, "--json", expect=2))
    assert (outcome["verdict"], outcome["findings"][0]["detail"]) == (
        "inconclusive",
        "its transcript is withheld",
    )


def test_other_weights_accuse_nobody(run, tiny, authorship, tmp_path):
    assert "no file with the hash of model.safetensors" in authorship(
        run, weights=TinyModel(tmp_path / "other", seed=1).folder, expect=2
    )
    copy = shutil.copytree(tiny.folder, tmp_path / "copy")
    (copy / "chat_template.jinja").write_text("Hello")
    assert "chat_template.jinja has another hash" in authorship(run, weights=copy, expect=2)
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    assert "never loaded" in authorship(run, weights=copy, expect=2)
    assert "not a GGUF file" in authorship(run, weights=copy / "pytorch_model.bin", expect=2)


def test_a_resume_keeps_the_sample_and_what_was_checked(run, authorship, monkeypatch):
    checked, judge = [], checking.judge

    def interrupted_once(*arguments):
        checked.append(arguments[1])
        if len(checked) == 2:
            raise KeyboardInterrupt
        return judge(*arguments)

    monkeypatch.setattr(checking, "judge", interrupted_once)
    authorship(run, "--sample", 2, expect=130)
    assert len(json.loads(authorship(run, "--sample", 2, "--resume", "--json"))["findings"]) == 2
    assert checked[2:] == [checked[1]]


def test_a_sample_favours_the_passes_and_is_always_full():
    passed, others = [f"pass {number}" for number in range(20)], [f"fail {number}" for number in range(80)]
    assert len(checking.drawn(passed, others, 10, "seed") & set(passed)) == 8
    assert len(checking.drawn(passed[:2], others, 10, "seed")) == 10
    assert len(checking.drawn(passed, [], 10, "seed")) == 10
    assert checking.drawn(passed, others, 10, "one") != checking.drawn(passed, others, 10, "other")


def test_a_servers_own_options_cast_doubt(tiny):
    weights = find_weights(str(tiny.folder))

    def model(**declared):
        return ModelIdentity("tiny", "command", **{"files": dict(weights.hashes), **declared})

    assert weights.doubt(model(command="llama-server --jinja --ctx-size 8192")) is None
    assert "--repeat-penalty" in weights.doubt(model(command="llama-server --repeat-penalty 1.1"))
    assert "another chat template" in weights.doubt(model(command="vllm serve --chat-template=a.jinja"))
    assert "lora.gguf" in weights.doubt(model(files={**weights.hashes, "lora.gguf": "0" * 64}))
    assert "sealed no hashes" in weights.mismatch(model(files={}))
    assert [weights.rounded_further(model(quantisation=name)) for name in ("bfloat16", "fp8")] == [
        False,
        True,
    ]
