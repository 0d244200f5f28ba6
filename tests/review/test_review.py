"""From a run on a real llama.cpp server to a stranger's verdict."""

import json
import shutil

import pytest

from benchseal import verify
from benchseal.signing.keys import private_pem
from tests.authorship.tiny_gguf import served, write_gguf
from tests.cli import benchseal
from tests.forgery import OTHER_KEY, OTHER_PUBLIC, PUBLIC, edit_result, rederive, sign
from tests.ipo.cases import formed
from tests.ipo.small_run import small_run
from tests.model_double import ModelDouble, reply

SMALL = ("ipo.ids=1", "ipo.answers=3", "ipo.max_tokens=24", "sandbox=bubblewrap")


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return write_gguf(tmp_path_factory.mktemp("weights") / "tiny.gguf")


@pytest.fixture(scope="module")
def server(weights):
    with served(weights) as url:
        yield url


def run_on(url, weights, folder, *settings):
    return small_run(
        folder, "model.name=tiny", f"model.base_url={url}", f"model.files={weights}", *SMALL, *settings
    )


@pytest.fixture(scope="module")
def honest(server, weights, tmp_path_factory):
    return run_on(server, weights, tmp_path_factory.mktemp("honest") / "run")


@pytest.fixture
def review(tmp_path, monkeypatch):
    monkeypatch.setenv("REVIEWER", private_pem(OTHER_KEY).decode())

    def of(run, *options, expect, keys=("--key", PUBLIC)):
        bundle = tmp_path / "bundle.zip"
        if not bundle.exists():
            sign(run, bundle)
        signed = (*keys, "--sign", "env:REVIEWER", "-o", tmp_path / "review", "--json")
        return json.loads(benchseal("review", bundle, *signed, *options, expect=expect).stdout)

    return of


def verdicts(review):
    return {link["link"]: link["verdict"] for link in review["links"]}


def test_a_link_that_cannot_run_never_holds_and_a_resume_finishes_the_same_sample(
    honest, weights, review, tmp_path
):
    first = review(honest, "--sample", 2, expect=2)
    assert verdicts(first) == {"grades": "holds", "conversations": "holds", "authorship": "inconclusive"}
    assert "--weights" in first["links"][-1]["detail"]
    benchseal("review", tmp_path / "bundle.zip", "-o", tmp_path / "review", expect=2)

    second = review(honest, "--sample", 2, "--weights", weights, "--resume", expect=0)
    assert (second["verdict"], second["replay"]) == ("holds", first["replay"])
    assert [task["unit"] for task in second["authorship"]["findings"]] == first["samples"][0]["units"]
    assert second["bounds"] == [{"runner": "ipo", "confirmed": 2, "most_false": 1}]
    folder = tmp_path / "review"
    assert str(tmp_path) not in (folder / "REVIEW.md").read_text()
    findings = {"replays": list(folder.glob("replay-*")), "authorships": list(folder.glob("authorship-*"))}
    report = verify(folder / "bundle.zip", keys=[PUBLIC, OTHER_PUBLIC], **findings)
    assert report.runners["ipo"].standing.level == "checked"


def test_a_sampled_run_holds_on_the_reviewers_own_server(server, weights, review, tmp_path):
    run = run_on(server, weights, tmp_path / "run", "ipo.temperature=0.7")
    assert review(run, "--server", server, expect=0)["authorship"]["by_own_server"]
    assert "best of many" in (tmp_path / "review/REVIEW.md").read_text()


@pytest.mark.parametrize("temperature", [0, 0.7])
def test_a_script_under_the_models_name_is_refuted(weights, review, tmp_path, temperature):
    with ModelDouble(lambda _: reply(formed(2), output_tokens=10**6)) as double:
        double.pages["/props"] = {"default_generation_settings": {"params": {"min_p": 0.05}}}
        run = run_on(double.base_url, weights, tmp_path / "run", f"ipo.temperature={temperature}")
    refuted = review(run, "--weights", weights, expect=1)
    assert verdicts(refuted) == {"grades": "holds", "conversations": "holds", "authorship": "refuted"}
    assert len(refuted["authorship"]["findings"]) == 1
    assert "speed" in [oddity["code"] for oddity in refuted["oddities"]]


def test_a_servers_recorded_sampler_that_ignores_min_p_refutes_nothing(weights, review, tmp_path):
    with ModelDouble(lambda _: formed(2)) as double:
        double.pages["/props"] = {"default_generation_settings": {"params": {"min_p": 0.05, "mirostat": 2}}}
        run = run_on(double.base_url, weights, tmp_path / "run", "ipo.temperature=0.7", "ipo.answers=1")
    assert "mirostat" in review(run, "--weights", weights, expect=2)["links"][-1]["detail"]


def test_an_edited_answer_is_refuted_before_any_model_is_loaded(honest, review, tmp_path):
    run = shutil.copytree(honest, tmp_path / "run")
    edit_result(run, "ipo", "answer:1", lambda answer: answer.update(completion="edited"))
    rederive(run)
    refuted = review(run, "--weights", "absent.gguf", expect=1)
    assert (verdicts(refuted)["conversations"], refuted["authorship"]) == ("refuted", None)


def test_an_edited_score_is_refuted_by_verify(honest, review, tmp_path):
    run = shutil.copytree(honest, tmp_path / "run")
    edit_result(run, "ipo", "answer:1", lambda answer: answer.update(grade="correct"))
    assert review(run, expect=1)["problems"]


def test_the_wrong_key_refutes_nobody(honest, review):
    assert review(honest, keys=("--key", OTHER_PUBLIC), expect=2)["verdict"] == "inconclusive"


def test_other_weights_and_an_unknown_signer_decide_nothing(honest, weights, server, review, tmp_path):
    other = write_gguf(tmp_path / "other.gguf", seed=1)
    assert verdicts(review(honest, "--weights", other, expect=2))["authorship"] == "inconclusive"
    unsigned = review(honest, "--server", server, "--resume", keys=(), expect=2)
    assert set(verdicts(unsigned).values()) == {"holds"}
