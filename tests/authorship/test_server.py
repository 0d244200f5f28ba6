"""Replies scored by llama.cpp."""

import subprocess
from dataclasses import replace

import httpx
import pytest

from benchseal.errors import CannotProceed
from benchseal_runners.authorship.judging import judge
from benchseal_runners.authorship.llama_cpp import LLAMA_CPP, reached, started
from benchseal_runners.authorship.margins import GREEDY, LIMITS
from benchseal_runners.authorship.replies import read_reply
from benchseal_runners.authorship.weights import find_weights
from tests.authorship.tiny_gguf import served, write_gguf
from tests.model_double import ModelDouble

EXACT = LIMITS["16-bit"]


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return write_gguf(tmp_path_factory.mktemp("weights") / "tiny.gguf")


@pytest.fixture(scope="module")
def url(weights):
    with served(weights) as address:
        yield address


@pytest.fixture(scope="module")
def model(url):
    with reached(url, "16-bit") as scorer:
        yield scorer


def written(url, question="Why?", defaults=None, **fields):
    body = {"messages": [{"role": "user", "content": question}], "temperature": 0, "max_tokens": 20, **fields}
    response = httpx.post(f"{url}/chat/completions", json=body, trust_env=False)
    return read_reply(response.request.content.decode(), response.text, defaults=defaults)


@pytest.mark.parametrize("question", ["Why?", "Count to ten.", "Größe 漢字?"])
def test_an_honest_reply_is_consistent_from_its_text_alone_and_a_changed_one_is_not(url, model, question):
    honest = written(url, question)
    assert judge(model, honest, EXACT).verdict == "consistent"
    changed = replace(honest, answer=f"{honest.answer[:9]}漢{honest.answer[9:]}")
    assert judge(model, changed, EXACT).verdict == "contradicted"
    assert (
        judge(model, replace(honest, answer=honest.answer[:9], ended=True), EXACT).verdict == "contradicted"
    )


def test_a_penalty_that_no_record_shows_contradicts_nothing(url, model):
    penalised = replace(written(url, repeat_penalty=1.3, max_tokens=60, logprobs=True), penalties=())
    assert judge(model, penalised, EXACT).verdict == "inconclusive"


@pytest.mark.parametrize(
    "penalty",
    [
        {"repeat_penalty": 1.3},
        {"presence_penalty": 4},
        {"frequency_penalty": 2, "temperature": 0.7, "top_p": 0.8},
    ],
)
def test_a_penalty_on_record_is_applied_as_llama_cpp_does(url, model, penalty):
    penalised = written(url, max_tokens=100, logprobs=True, seed=1, **penalty)
    assert judge(model, penalised, EXACT).verdict == "consistent"
    assert judge(model, replace(penalised, penalties=()), EXACT).verdict != "consistent"


@pytest.mark.parametrize(
    ("fields", "defaults"), [({"top_p": 1}, {"min_p": 0.05}), ({"min_p": 0}, {"top_p": 0.95})]
)
def test_a_sampled_reply_is_judged_by_the_servers_min_p_or_top_p(url, model, fields, defaults):
    drawn = written(url, defaults=defaults, temperature=1, seed=3, logprobs=True, **fields)
    assert judge(model, drawn, EXACT).verdict == "consistent"
    assert judge(model, replace(drawn, sampler=GREEDY), EXACT).verdict != "consistent"
    assert judge(model, replace(drawn, answer="return 2 * n"), EXACT).verdict == "contradicted"


def test_a_min_p_that_the_server_may_have_ignored_decides_nothing(url, model):
    drawn = written(url, temperature=1, min_p=0.05)
    assert judge(model, replace(drawn, answer="return 2 * n"), EXACT).verdict == "inconclusive"


def test_a_split_file_is_hashed_and_served_whole(url, weights, tmp_path):
    split = [
        LLAMA_CPP.install() / "bin/llama-gguf-split",
        "--split-max-tensors",
        "12",
        weights,
        tmp_path / "tiny",
    ]
    subprocess.run(split, check=True, capture_output=True)
    parts = sorted(tmp_path.glob("*.gguf"))
    assert list(find_weights(str(parts[1])).hashes) == [part.name for part in parts]
    with started(parts, 512) as model:
        assert (model.precision, judge(model, written(url), EXACT).verdict) == ("unmeasured", "consistent")
    parts[-1].unlink()
    with pytest.raises(CannotProceed, match=parts[-1].name):
        find_weights(str(parts[0]))


def test_another_kind_of_server_is_named_as_unfit():
    with (
        ModelDouble() as double,
        pytest.raises(CannotProceed, match="llama-server"),
        reached(double.base_url, "8-bit"),
    ):
        pass
