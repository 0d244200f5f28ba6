"""What benchseal learns of a server, and how it reads the ways of each."""

import json

import pytest

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.model import Abandoned, Ready
from benchseal.protocols.shared.model_use import model_use
from benchseal.protocols.shared.replies import THINK, Message, split_thinking
from benchseal_runners.model.answerers import fewest_tokens
from benchseal_runners.model.responses import read_response
from tests.model.bench import QUESTION, model_with
from tests.model_double import Fault, reply, thinking_reply

HARMONY = "<|channel|>analysis<|message|>2+40<|end|><|start|>assistant<|channel|>final<|message|>"
LLAMA_CPP = reply("ready") | {"timings": {"predicted_n": 1}}
LONG = [{"role": "user", "content": " ".join(f"Rule {number}: double it." for number in range(600))}]


@pytest.mark.parametrize(
    ("content", "thinking", "answer"),
    [
        (f"{HARMONY}42", "2+40", "42"),
        (f"{HARMONY}<think>again</think>42<|return|>", "2+40\n\nagain", "42"),
        ("<|channel|>final<|message|>42", None, "42"),
        ("<|channel|>analysis<|message|>2+", "2+", ""),
        ("<|channel>thought\n2+40<channel|>42<turn|>", "2+40", "42"),
        ("[THINK]2+40[/THINK]42", "2+40", "42"),
        ("[THINK]about </think> tags[/THINK]42", "about </think> tags", "42"),
        ([{"type": "thinking", "thinking": "2+40"}, {"type": "text", "text": "42"}], "2+40", "42"),
        ("Write [THINK] or <|end|>", None, "Write [THINK] or <|end|>"),
    ],
)
def test_each_familys_thinking_is_split_off(content, thinking, answer):
    assert split_thinking({"content": content}) == Message(thinking, answer)


def test_a_released_protocol_can_keep_to_its_own_tags():
    assert split_thinking("[THINK]a[/THINK]42", [THINK]).thinking is None


@pytest.mark.parametrize(
    ("status", "body", "outcome"),
    [
        (200, reply(None, finish_reason="content_filter: RECITATION"), "content-filter"),
        (
            500,
            {"error": "The model produced output that does not match the expected ..."},
            "invalid-output",
        ),
        (
            413,
            {"error": "Over the tokens per minute: reduce the length of the messages"},
            "transient",
        ),
        (400, {"error": {"message": "The engine is overloaded at this temperature"}}, "transient"),
    ],
)
def test_services_wordings(status, body, outcome):
    assert read_response(status, json.dumps(body), {"temperature": 0}).outcome == outcome


@pytest.mark.parametrize(("setting", "price"), [((), 5), (("model.prices.cache_write=8",), 8)])
def test_tokens_written_to_the_cache_have_their_price(bench, double, setting, price):
    settings = (*double.settings, "model.prices.input=4", "model.prices.output=0", *setting)
    written = reply("ok", input_tokens=100)
    written["usage"]["prompt_tokens_details"] = {"cache_write_tokens": 90}
    double.queue(written)
    with bench.calls(*settings) as calls:
        calls.chat(QUESTION, "edit")
    identity = model_with(*settings).identity()
    assert model_use(identity, calls.exchanges).cost_microusd == 10 * 4 + 90 * price


@pytest.mark.parametrize("field", ["model", "provider"])
def test_a_change_of_model_or_provider_stops_the_run(bench, double, field):
    double.warm_up = reply("ready") | {"model": "double-2026-01-01"}
    usual = reply("ok") | {"model": "double-2026-01-01", "provider": "one"}
    double.queue(usual, usual | {field: None}, usual | {field: "another"})
    with pytest.raises(CannotProceed, match="another"), bench.calls(*double.settings) as calls:
        for _ in range(3):
            calls.chat(QUESTION, "edit")
    assert [item.outcome for item in bench.notes(Abandoned)[0].exchanges] == ["reply", "reply", "other-model"]


@pytest.mark.parametrize(("read", "context"), [(1026, None), (4096, 4096)])
def test_a_prompt_that_the_server_cut_stops_the_run(bench, double, read, context):
    double.pages["/api/ps"] = {"models": [{"name": "double", "context_length": context}]}
    double.queue(reply("whole", input_tokens=3500), reply("cut", input_tokens=read))
    with pytest.raises(CannotProceed, match="truncated"), bench.calls(*double.settings) as calls:
        assert [calls.chat(LONG, "edit").text for _ in range(2)] == ["whole", ""]
    assert [item.outcome for item in calls.exchanges] == ["reply", "truncated-prompt"]


@pytest.mark.parametrize("text", ["=" * 9000, " \n\t" * 3000, "漢字" * 3000, "_" * 9000, "a" * 9000])
def test_text_that_a_tokenizer_packs_tightly_is_not_taken_for_a_cut(text):
    assert fewest_tokens({"messages": [{"role": "user", "content": text}]}) <= 1


def test_a_router_is_asked_about_the_model(bench, double):
    double.pages["/props"] = {"role": "router", "default_generation_settings": {"params": None, "n_ctx": 0}}
    double.pages["/props?model=double"] = {"default_generation_settings": {"n_ctx": 2048}}
    with pytest.raises(CannotProceed, match="2,048"), bench.open(*double.settings, context=4096):
        pass


def test_a_busy_gateway_does_not_hide_the_context(bench, double):
    class OnceBusy(dict):
        def get(self, path, default):
            return self.pop("busy") if path == "/v1/models" and "busy" in self else super().get(path, default)

    double.pages = OnceBusy(
        {"busy": Fault(429), "/v1/models": {"data": [{"id": "double", "max_model_len": 9}]}}
    )
    with bench.open(*double.settings):
        assert bench.notes(Ready)[0].context_tokens == 9


@pytest.mark.parametrize("needs", [1, 100])
def test_a_server_that_files_answers_as_thinking_is_caught_at_the_warm_up(bench, double, needs):
    def thinks(body, answer):
        sent = thinking_reply("reasoning_content", "ready", answer if body["max_tokens"] >= needs else "")
        sent["choices"][0]["finish_reason"] = "stop" if body["max_tokens"] >= needs else "length"
        return sent

    double.warm_up = lambda body: thinks(body, "ready")
    with bench.open(*double.settings):
        pass
    double.warm_up = lambda body: thinks(body, "")
    with pytest.raises(CannotProceed, match="as thinking"), bench.open(*double.settings):
        pass


@pytest.mark.parametrize(("own", "sent"), [((), 1), (("model.extra_body.repeat_penalty=1.3",), 1.3)])
def test_llama_cpps_default_penalty_is_recorded_and_turned_off(bench, double, own, sent):
    params = {"repeat_penalty": 1.100000023841858, "presence_penalty": 0.0, "top_k": 40, "lora": []}
    double.pages["/props"] = {"default_generation_settings": {"params": params}}
    double.warm_up = LLAMA_CPP
    with bench.calls(*double.settings, *own) as calls:
        calls.chat(QUESTION, "edit")
    assert bench.notes(Ready)[0].defaults == {"repeat_penalty": 1.1, "presence_penalty": 0, "top_k": 40}
    assert (double.requests[0]["repeat_penalty"], double.requests[0]["return_progress"]) == (sent, True)
    assert "presence_penalty" not in double.requests[0]


def test_vllm_is_told_to_apply_no_penalty(bench, double):
    double.warm_up = reply("ready") | {"prompt_token_ids": None}
    double.streams = True
    with bench.calls(*double.settings) as calls:
        calls.chat(QUESTION, "edit")
    assert double.requests[0]["repetition_penalty"] == 1


def test_transformers_serve_is_told_to_sample_and_to_apply_no_penalty(bench, double):
    double.pages["/openapi.json"] = {"paths": {"/load_model": {}, "/reset": {}}}
    with bench.calls(*double.settings) as calls:
        calls.chat(QUESTION, "edit", temperature=0)
        calls.chat(QUESTION, "edit", temperature=0.7)
    greedy, sampled = double.requests
    assert (greedy["frequency_penalty"], "generation_config" in greedy) == (0, False)
    assert json.loads(sampled["generation_config"]) == {"do_sample": True}


def test_ollamas_defaults_are_recorded(bench, double):
    double.pages["/api/ps"] = {"models": []}
    double.pages["/api/show"] = {"parameters": 'repeat_penalty     1.05\nstop   "<|im_end|>"\ntop_k    20'}
    with bench.open(*double.settings):
        assert bench.notes(Ready)[0].defaults == {"repeat_penalty": 1.05, "top_k": 20}
