"""A streamed reply is the reply that would have come whole, and a stream that breaks is no reply."""

import json
import socket

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import UNSET

from benchseal.errors import CannotProceed
from benchseal.format.records import decode
from benchseal.protocols.shared.model import TRANSCRIPT, Bodies, Usage
from benchseal.protocols.shared.replies import Message
from benchseal_runners.model.responses import read_response
from benchseal_runners.model.streams import Stream
from tests.model.bench import QUESTION
from tests.model_double import (
    HANG,
    THINKING_FORMS,
    Events,
    Fault,
    ModelDouble,
    chunks_of,
    reply,
    thinking_reply,
)

CHUNKS = chunks_of(reply("The answer is four, I believe."))
BEGUN = CHUNKS[:3]


@pytest.fixture
def double():
    with ModelDouble(streams=True) as running:
        yield running


def outcomes(calls):
    return [exchange.outcome for exchange in calls.exchanges]


def assembled(chunks):
    stream = Stream()
    for chunk in chunks:
        stream.add(json.dumps(chunk))
    return stream.text()


def delta(finish_reason=None, tokens=(), **fields):
    listed = {"logprobs": {"content": [{"token": token} for token in tokens]}} if tokens else {}
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason, **listed}]}


@given(st.sampled_from(THINKING_FORMS), st.text(), st.text(), st.integers(1, 9))
def test_a_stream_reads_as_the_whole_reply_does(form, thinking, answer, size):
    whole = thinking_reply(form, thinking, answer)
    assert read_response(200, assembled(chunks_of(whole, size)), {}) == read_response(
        200, json.dumps(whole), {}
    )


def test_the_transcript_holds_the_reply_with_its_usage_tokens_and_timings(bench, double):
    last = {
        "choices": [],
        "usage": {"prompt_tokens": 9, "completion_tokens": 3},
        "timings": {"predicted_n": 3},
    }
    pieces = [
        delta(reasoning_content="2+2", tokens=["2+2"]),
        delta(content="\ud83d"),
        delta(content="\ude00"),
    ]
    double.queue(Events((": keep-alive\n\n", delta(role="assistant"), 0.1, *pieces, delta("stop"), last)))
    with bench.calls(*double.settings) as calls:
        answer = calls.chat(QUESTION, "edit")
    assert (answer.message, answer.exchange.usage) == (Message("2+2", "😀"), Usage(9, 3))
    assert 100 <= answer.exchange.first_token_ms <= answer.exchange.duration_ms
    kept = json.loads(decode(bench.attachments[TRANSCRIPT], Bodies).response)
    assert (kept["timings"], kept["choices"][0]["logprobs"]) == (
        last["timings"],
        {"content": [{"token": "2+2"}]},
    )
    assert double.requests[0]["stream_options"] == {"include_usage": True}


def test_thinking_parts_and_token_ids_are_joined():
    part = lambda text: [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]  # noqa: E731
    chunks = [delta(content=part("2+")), delta(content=part("2")), delta("stop", content="4")]
    for number, chunk in enumerate(chunks):
        chunk["choices"][0]["token_ids"] = [number]
    assert read_response(200, assembled(chunks), {}).message == Message("2+2", "4")
    assert json.loads(assembled(chunks))["choices"][0]["token_ids"] == [0, 1, 2]


@pytest.mark.parametrize(
    ("first", "rest", "thinking"),
    [("<", ["<", "answer", ">4"], ""), ("<think>", ["<answer>", "4"], ""), ("<", ["answer", ">4"], None)],
)
def test_llama_cpps_dropped_tags_show_in_the_first_token_of_a_stream(first, rest, thinking):
    chunks = [delta(tokens=[first]), delta("stop", content="<answer>4", tokens=rest)]
    assert read_response(200, assembled(chunks), {}).message == Message(thinking, "<answer>4")


@pytest.mark.parametrize(
    "items",
    [
        (),
        BEGUN,
        (*BEGUN, "data: [DONE]\n\n"),
        (*BEGUN, 'data: {"choices": [{"del'),
        (*BEGUN, "data: <html>\n\n", *CHUNKS[3:]),
        (*BEGUN, {"error": {"code": 502, "message": "upstream"}}, *CHUNKS[3:]),
        (*BEGUN, {"error": "CUDA out of memory"}),
        (*BEGUN, delta("error")),
    ],
)
def test_a_stream_that_breaks_is_asked_again_and_stops_the_run_if_it_always_does(bench, double, items):
    double.queue(Events(items))
    with pytest.raises(CannotProceed), bench.calls(*double.settings, "model.retries=1") as calls:
        assert calls.chat(QUESTION, "edit").text == "ok"
        double.script = lambda _: Events(items)
        calls.chat(QUESTION, "edit")
    assert outcomes(calls)[1] == "reply"
    assert "endpoint-refusal" not in outcomes(calls)


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        ({"code": 500, "message": "Failed to parse input at pos 3"}, "invalid-output"),
        ({"code": 500, "message": "Context size has been exceeded."}, "context-exhausted"),
        ({"code": "content_filter", "message": "filtered"}, "content-filter"),
    ],
)
def test_an_error_in_a_stream_means_what_it_would_as_a_response(bench, double, error, outcome):
    double.queue(Events((*BEGUN, {"error": error})))
    with bench.calls(*double.settings) as calls:
        assert calls.chat(QUESTION, "edit").exchange.outcome == outcome


def test_a_model_that_is_still_writing_times_out_with_the_limit_it_needs(bench, double, capsys):
    double.queue(Events((delta(content="a"), 0.05) * 100))
    double.warm_up = lambda _: "ready" if len(double.warm_ups) == 1 else HANG
    with bench.calls(*double.settings, "model.request_seconds=1") as calls:
        calls.chat(QUESTION, "edit", max_tokens=1000)
    assert outcomes(calls) == ["timeout"]
    needed = int(capsys.readouterr().err.partition("model.request_seconds=")[2].split()[0])
    assert 45 <= needed <= 500
    assert "aaa" in decode(bench.attachments[TRANSCRIPT], Bodies).response


@pytest.mark.parametrize("silence", [Events((*BEGUN, HANG)), Events((CHUNKS[0], HANG)), HANG])
def test_a_stream_that_falls_silent_is_asked_again(bench, double, silence):
    double.queue(silence)
    with bench.calls(*double.settings, "model.request_seconds=1") as calls:
        assert calls.chat(QUESTION, "edit").text == "ok"
    assert outcomes(calls) == ["unanswered", "reply"]


def test_a_model_that_twice_gives_no_token_in_time_times_out(bench, double):
    double.script = lambda _: HANG
    with bench.calls(*double.settings) as calls:
        calls.send({"messages": QUESTION}, "edit", seconds=0.2)
    assert outcomes(calls) == ["unanswered", "timeout", "reply"]


@pytest.mark.parametrize(
    "refusal",
    [
        Fault(400, "Unsupported parameter: 'stream'."),
        Fault(400, "Streaming is not supported."),
        Fault(500),
        Fault(501),
        Events(BEGUN),
        reply("ok"),
    ],
)
def test_a_server_that_cannot_stream_needs_no_setting(bench, refusal):
    with ModelDouble(lambda body: refusal if body.get("stream") else "ok") as double:
        double.warm_up = double.script
        with bench.calls(*double.settings) as calls:
            answer = calls.chat(QUESTION, "edit")
    assert (answer.text, answer.exchange.first_token_ms, outcomes(calls)) == ("ok", UNSET, ["reply"])


def test_a_server_that_refuses_only_the_options_still_streams(bench, double):
    double.refuses = ("stream_options",)
    with bench.calls(*double.settings) as calls:
        assert calls.chat(QUESTION, "edit").exchange.first_token_ms is not UNSET


def test_streaming_can_be_turned_off(bench, double):
    with bench.calls(*double.settings, "model.stream=false") as calls:
        calls.chat(QUESTION, "edit", stream=True)
    assert double.requests[0].keys() == {"messages", "model"}


def test_a_key_that_comes_in_pieces_is_still_hidden(bench, double, monkeypatch):
    monkeypatch.setenv("MINE", key := "sk-0123456789abcdef0123")
    double.queue(Events(chunks_of(reply(key))[:-2]), key)
    with bench.calls(*double.settings, "model.api_key_env=MINE") as calls:
        calls.chat(QUESTION, "edit")
    assert key.encode() not in bench.attachments[TRANSCRIPT]


@pytest.mark.parametrize(
    "items", [("x" * 2**20,) * 17, (delta(content="x" * 2**20),) * 17], ids=["line", "reply"]
)
def test_an_endless_stream_is_cut_off(bench, double, items):
    double.queue(Events((*items, HANG)))
    with bench.calls(*double.settings) as calls:
        calls.chat(QUESTION, "edit")
    assert b"over 16 MiB" in bench.attachments[TRANSCRIPT]


def test_a_silent_connection_is_kept_alive(bench, double):
    def keepalive_of_the_client(_body):
        connections = psutil.Process().net_connections("tcp")
        [descriptor] = [item.fd for item in connections if item.raddr and item.raddr.port == double.port]
        with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as client:
            is_on = client.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
            return f"{is_on} {client.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE)}"

    double.script = keepalive_of_the_client
    with bench.calls(*double.settings) as calls:
        assert calls.chat(QUESTION, "edit").text == "1 30"
