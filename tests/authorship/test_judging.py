import json
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchseal.errors import CannotProceed
from benchseal_runners.authorship import language_model, splitting
from benchseal_runners.authorship.judging import judge
from benchseal_runners.authorship.language_model import LanguageModel
from benchseal_runners.authorship.margins import LIMITS, Sampler, Step
from benchseal_runners.authorship.replies import read_reply
from benchseal_runners.authorship.vocabulary import Text, Vocabulary
from tests.authorship.tiny_model import TEMPLATE, TinyModel

EXACT = LIMITS["16-bit"]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return TinyModel(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def model(tiny):
    return LanguageModel(tiny.folder, "cpu", "float32")


def exchange(tiny, prompt="Write a program.", fields=None, **options):
    request = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, **(fields or {})}
    return request, tiny.respond(request["messages"], **options)


def reply_of(tiny, *arguments, **options):
    return read_reply(*map(json.dumps, exchange(tiny, *arguments, **options)))


@pytest.fixture(scope="module")
def honest(tiny):
    reply = reply_of(tiny)
    assert len(reply.answer) > 20
    return reply


@pytest.fixture(scope="module")
def forged(honest):
    return replace(honest, answer=f"{honest.answer[:9]}+{honest.answer[10:]}")


@settings(max_examples=15)
@given(st.text("abc xyz\n", min_size=1, max_size=30))
def test_every_greedy_reply_is_consistent(tiny, model, prompt):
    found = judge(model, reply_of(tiny, prompt), EXACT)
    assert found.verdict == "consistent"
    assert max(found.margins) < 0.001


def test_a_reply_that_the_tokenizer_splits_otherwise_is_followed(tiny, model, monkeypatch):
    monkeypatch.setattr(splitting, "CHUNK", 5)
    monkeypatch.setattr(language_model, "BATCH_TOKENS", 7)
    every = (exchange(tiny, f"Task {number}") for number in range(30))
    for request, response in every:
        reply = read_reply(json.dumps(request), json.dumps(response))
        if not reply.ended and model.encode(reply.answer) != response["written"]:
            break
    else:
        pytest.fail("every reply was split as the tokenizer splits it")
    assert len(judge(model, reply, EXACT).margins) == len(response["written"])
    monkeypatch.setattr(splitting, "MOST_TRIES", 0)
    assert "too many ways" in judge(model, reply, EXACT).detail
    assert judge(model, replace(reply, tokens=tuple(response["written"])), EXACT).verdict == "consistent"


def test_a_changed_character_is_named(model, honest, forged):
    found = judge(model, forged, EXACT)
    assert found.verdict == "contradicted"
    assert "where the model prefers" in found.detail


def test_recorded_tokens_that_do_not_spell_the_reply_are_ignored(tiny, model, forged):
    written = tuple(exchange(tiny)[1]["written"])
    assert judge(model, replace(forged, tokens=written), EXACT).verdict == "contradicted"
    assert judge(model, replace(forged, tokens=(10**9,)), EXACT).verdict == "contradicted"


def test_a_reply_that_was_cut_by_hand_lacks_its_end_token(tiny, model):
    short = reply_of(tiny, tokens=3)
    assert judge(model, short, EXACT).verdict == "consistent"
    found = judge(model, replace(short, ended=True), EXACT)
    assert (found.verdict, "is '<end>'" in found.detail) == ("contradicted", True)


def test_a_scripts_made_up_counts_excuse_nothing(model, honest):
    scripted = replace(
        honest, answer="def add(a, b):\n    return a + b\n", prompt_tokens=100, reply_tokens=10
    )
    assert judge(model, scripted, EXACT).verdict == "contradicted"


def test_another_chat_template_is_inconclusive(model, tmp_path):
    other = TinyModel(tmp_path, template=f"Be brief.\n{TEMPLATE}Answer:")
    found = judge(model, reply_of(other), EXACT)
    assert (found.verdict, "another chat template" in found.detail) == ("inconclusive", True)


def test_a_penalty_that_the_server_added_is_recognised(tiny, model):
    request, response = exchange(tiny, "abcdefgh" * 3, tokens=60, repetition_penalty=1.3)
    response["choices"][0]["token_ids"] = response["written"]
    found = judge(model, read_reply(json.dumps(request), json.dumps(response)), EXACT)
    assert (found.verdict, "fits a repeat penalty" in found.detail) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("fields", "defaults"),
    [({"repetition_penalty": 1.3}, {}), ({"frequency_penalty": 0.3}, {}), ({}, {"repetition_penalty": 1.3})],
)
def test_a_penalty_on_record_is_applied(tiny, model, fields, defaults):
    request, response = exchange(tiny, "abcdefgh" * 3, fields, tokens=60, repetition_penalty=1.3)
    reply = read_reply(json.dumps(request), json.dumps(response), defaults=defaults)
    assert judge(model, reply, EXACT).verdict == "consistent"
    assert judge(model, replace(reply, penalties=()), EXACT).verdict != "consistent"
    assert judge(model, replace(reply, answer="return 2 * n"), EXACT).verdict == "contradicted"


def test_a_penalty_on_record_that_the_server_read_otherwise_contradicts_nothing(tiny, model):
    request, response = exchange(
        tiny, "abcdefgh", {"repeat_penalty": 1.01}, tokens=60, repetition_penalty=3.0
    )
    found = judge(model, read_reply(json.dumps(request), json.dumps(response)), EXACT)
    assert (found.verdict, "way of its own" in found.detail) == ("inconclusive", True)


@pytest.mark.parametrize("value", [0.5, "1.1", None])
def test_a_setting_that_is_no_penalty_is_not_followed(tiny, value):
    reply = reply_of(tiny, fields={"repeat_penalty": value})
    assert (reply.penalties, reply.other_fields) == ((), ("repeat_penalty",))


@pytest.mark.parametrize("seed", range(4))
def test_a_reply_from_the_nucleus_is_consistent_and_one_from_outside_is_not(tiny, model, seed):
    torch.manual_seed(seed)
    sampling = {"temperature": 0.9, "top_p": 0.95}
    request, response = exchange(tiny, fields=sampling, do_sample=True, top_k=0, **sampling)
    response["choices"][0]["token_ids"] = response["written"]
    drawn = read_reply(json.dumps(request), json.dumps(response))
    assert max(judge(model, drawn, EXACT).margins) < 0.001
    assert judge(model, replace(drawn, sampler=Sampler()), EXACT).verdict != "consistent"
    assert judge(model, replace(drawn, answer="return 2 * n"), EXACT).verdict == "contradicted"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"sampler": Sampler.at(0.7, min_p=0, top_p=1)}, "rules out enough"),
        ({"sampler": Sampler.at(1.5, min_p=0, top_p=0.9)}, "rules out enough"),
        ({"sampler": None}, "no temperature"),
        ({"other_fields": ("grammar",)}, "sets grammar"),
        ({"request_redacted": True}, "request was redacted"),
        ({"answer": "[MY_API_KEY] and more"}, "may have been redacted"),
        ({"thinking": "Hmm."}, "took the thinking out"),
        ({"answer": "\u4f60"}, "cannot spell"),
        ({"answer": "1" * 40000}, "longer than the model's"),
        ({"answer": "", "ended": False}, "is empty"),
    ],
)
def test_an_honest_cause_is_named(model, forged, change, said):
    found = judge(model, replace(forged, **change), EXACT)
    assert (found.verdict, said in found.detail) == ("inconclusive", True)


def test_a_mark_after_the_forgery_excuses_nothing(model, forged):
    assert judge(model, replace(forged, answer=f"{forged.answer} ~/x"), EXACT).verdict == "contradicted"


def test_a_bundle_cannot_set_the_template(model, honest):
    variables = {"chat_template": "{{ 1 / 0 }}", "tokenize": True}
    assert judge(model, replace(honest, template_variables=variables), EXACT).verdict == "consistent"


def test_a_dated_template_gets_the_day_of_the_request(tmp_path):
    dated = TinyModel(tmp_path, template="{{ strftime_now('%Y-%m-%d') }}" + TEMPLATE)
    model = LanguageModel(tmp_path, "cpu", "float32")
    dated.tokenizer.chat_template = "1970-01-02" + TEMPLATE
    late_on_the_first = 23 * 3600 * 1000
    found = judge(model, replace(reply_of(dated), sent=late_on_the_first), EXACT)
    assert found.verdict == "consistent", found.detail


def test_white_space_that_a_server_trimmed_around_thinking_is_put_back():
    pieces = [b"<end>", b"<think>", b"</think>", b"\n", b"\n\n", b"a", b".", b".\n"]
    written = [1, 3, 5, 7, 2, 4, 5, 0]

    def score(tokens, start):
        def step(at):
            follows = list(tokens[:at]) == written[:at]
            return Step(tokens[at], {tokens[at]: 0.0} | {written[at] if follows else 3: 9.0})

        return [step(at) for at in range(start, len(tokens))]

    text = Text(Vocabulary(pieces, {0}, [0]), "<think>a.</think>a", ended=True)
    split = splitting.best_split(score, text, text.spelled_by([1, 5, 6, 2, 5]), 2)
    assert [placed.token for placed in split.path] == written


def test_many_near_ties_are_not_consistent():
    assert EXACT.fit([EXACT.consistent] + [0] * 99)
    assert not EXACT.fit([EXACT.consistent] * 10 + [0] * 90)


@pytest.mark.parametrize("method", ["awq", "gptq"])
def test_weights_that_need_gpu_kernels_are_named(tmp_path, method):
    (tmp_path / "config.json").write_text(json.dumps({"quantization_config": {"quant_method": method}}))
    with pytest.raises(CannotProceed, match=method.upper()):
        LanguageModel(tmp_path, "cpu", "float32")
