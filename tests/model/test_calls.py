import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from benchseal.errors import CannotProceed
from benchseal.format.records import decode, sha256
from benchseal.protocols.shared.model import TRANSCRIPT, Abandoned, Bodies, Ready, Usage
from benchseal.protocols.shared.model_checks import (
    exchange_contradictions,
    note_deviations,
    parameter_deviations,
)
from benchseal_runners.model.dialects import STREAM
from benchseal_runners.model.responses import read_response
from tests.model.bench import QUESTION
from tests.model_double import DROP, HANG, LLAMA_CPP_EXHAUSTED, TRICKLE, Fault, ModelDouble, reply


def outcomes(exchanges):
    return [exchange.outcome for exchange in exchanges]


def test_a_call_is_recorded_as_it_went_over_the_wire(bench, double):
    double.queue(reply("4 ✓", finish_reason="length", input_tokens=12, output_tokens=3))
    with bench.calls(*double.settings) as calls:
        answer = calls.chat(QUESTION, "edit", temperature=0, model="openai/double")
    [exchange] = calls.exchanges
    assert (answer.text, answer.status, answer.exchange) == ("4 ✓", 200, exchange)
    assert (exchange.purpose, exchange.finish_reason, exchange.usage) == ("edit", "length", Usage(12, 3))
    assert exchange.parameters == {"temperature": 0, "model": "double", **STREAM}
    bodies = decode(bench.attachments[TRANSCRIPT], Bodies)
    assert (bodies.request.encode(), bodies.response.encode()) == (double.raw_requests[0], answer.body)
    assert exchange.request_sha256 == sha256(double.raw_requests[0])
    assert exchange.response_sha256 == sha256(answer.body)
    assert [item.purpose for item in bench.notes(Ready)[0].exchanges] == ["warm-up"]
    assert not bench.notes(Abandoned)
    assert not list(bench.work.rglob("*.json"))


@pytest.mark.parametrize("key", ["sk-0123456789abcdef0123", "short-key"])
def test_the_key_goes_to_the_endpoint_and_nowhere_else(bench, monkeypatch, key, capsys):
    monkeypatch.setenv("MINE", f"{key}\r\n")
    with ModelDouble(key=key) as double, pytest.raises(CannotProceed) as stop:
        double.queue(Fault(500, f"bad {key}"), "fine", Fault(401, f"{key} may not"))
        with bench.calls(*double.settings, "model.api_key_env=MINE") as calls:
            assert calls.chat(QUESTION, "edit").text == "fine"
            calls.chat(QUESTION, "edit")
    assert "[API key] may not" in str(stop.value)
    assert key not in repr((bench.written, stop.value, capsys.readouterr()))


def test_secrets_and_home_paths_are_sent_but_not_recorded(bench, double, monkeypatch):
    monkeypatch.setenv("OTHER_TOKEN", "abcdefghijklmnop")
    monkeypatch.setenv("HOME", "/home/someone")
    text = f"line\n{Path.home()}/notes abcdefghijklmnop"
    double.queue(text)
    with bench.calls(*double.settings) as calls:
        assert calls.chat([{"role": "user", "content": text}], "edit").text == text
    assert double.requests[0]["messages"][0]["content"] == text
    bodies = decode(bench.attachments[TRANSCRIPT], Bodies)
    assert r"line\n~/notes [OTHER_TOKEN]" in bodies.request
    assert r"line\n~/notes [OTHER_TOKEN]" in bodies.response
    assert calls.exchanges[0].response_sha256 == sha256(bodies.response.encode())


def test_half_a_surrogate_pair_is_still_a_reply(bench, double):
    double.queue("a\ud83db")
    with bench.calls(*double.settings) as calls:
        assert calls.chat([{"role": "user", "content": "\ud83d"}], "edit").text == "a?b"
    assert decode(bench.attachments[TRANSCRIPT], Bodies).response


@pytest.mark.parametrize(
    "fault",
    [
        Fault(500),
        Fault(503),
        Fault(429, "Rate limit: reduce the length of the messages"),
        Fault(200, body="<html>Sign in</html>"),
        Fault(200, body='{"choices": []}'),
        reply("", finish_reason="error"),
        DROP,
    ],
)
def test_a_transient_fault_is_retried_and_kept(bench, double, fault):
    double.queue(fault, fault)
    with bench.calls(*double.settings) as calls:
        assert calls.chat(QUESTION, "summary").text == "ok"
    assert outcomes(calls.exchanges) == ["unanswered" if fault is DROP else "transient"] * 2 + ["reply"]


def test_the_pause_that_a_service_asks_for_is_kept_and_is_not_the_models_time(bench, double):
    double.queue(Fault(429, headers={"Retry-After": "1"}))
    with bench.calls(*double.settings) as calls:
        assert calls.chat(QUESTION, "edit").lost_ms >= 990


@pytest.mark.parametrize(
    ("fault", "tries"),
    [
        (Fault(400), 1),
        (Fault(401), 1),
        (Fault(403), 1),
        (Fault(404), 1),
        (Fault(307, headers={"Location": "/v1/chat/completions"}), 1),
        (Fault(429, "insufficient_quota"), 1),
        (Fault(500), 3),
    ],
)
def test_a_lasting_fault_stops_the_run_and_the_attempt_is_kept(bench, double, fault, tries):
    """The fault is not particular to one request: it meets the probe as well."""
    double.queue("first", *[fault] * 9)
    with (
        pytest.raises(CannotProceed, match=f"HTTP {fault.status}"),
        bench.calls(*double.settings, "model.retries=2") as calls,
    ):
        calls.chat(QUESTION, "edit")
        double.warm_up = fault
        bench.attachments["attempt.log"] = "so far"
        calls.chat(QUESTION, "summary")
    [abandoned] = bench.notes(Abandoned)
    asked = [item.purpose for item in abandoned.exchanges if item.purpose != "probe"]
    assert asked == ["edit", *["summary"] * tries]
    assert bench.attached(Abandoned).keys() == {"attempt.log", TRANSCRIPT}
    assert [deviation.actual for deviation in note_deviations([abandoned])] == ["unit"]


def test_an_endpoint_that_dies_stops_the_run(bench):
    with ModelDouble() as double, pytest.raises(CannotProceed, match=r"6 times.*ConnectError"):  # noqa: SIM117
        with bench.calls(*double.settings) as calls:
            double.__exit__()
            calls.chat(QUESTION, "edit")
    assert outcomes(bench.notes(Abandoned)[0].exchanges) == ["transient"] * 6


def test_an_endless_response_is_cut_off(bench, double):
    double.queue(*["x" * (16 * 2**20)] * 2)
    with bench.calls(*double.settings, "model.retries=0") as calls:
        assert calls.chat(QUESTION, "edit").exchange.outcome == "endpoint-refusal"
    assert b"over 16 MiB" in bench.attachments[TRANSCRIPT]


@pytest.mark.parametrize(
    "fault",
    [
        LLAMA_CPP_EXHAUSTED,
        Fault(400, "The number of tokens to keep from the initial prompt is greater than the context length"),
        Fault(500, "Context size has been exceeded."),
        Fault(
            400,
            "This model's maximum context length is 8192 tokens. Lower max_tokens or max_completion_tokens",
        ),
        Fault(400, "The prompt has 10031 tokens, but the model takes at most 8192, prompt and answer"),
    ],
)
def test_an_exhausted_context_is_the_models_outcome(bench, double, fault):
    double.queue(fault)
    with bench.calls(*double.settings) as calls:
        answer = calls.chat(QUESTION, "edit", max_tokens=5)
    assert outcomes(calls.exchanges) == ["context-exhausted"]
    assert (answer.status, json.loads(answer.body)["error"]["code"]) == (400, "context_length_exceeded")


def test_a_reply_that_speaks_of_contexts_is_a_reply(bench, double):
    double.queue(LLAMA_CPP_EXHAUSTED.message)
    with bench.calls(*double.settings) as calls:
        assert calls.chat(QUESTION, "edit").exchange.outcome == "reply"


@pytest.mark.parametrize("slow", [HANG, TRICKLE])
def test_a_slow_model_times_out_if_its_endpoint_still_answers(bench, double, slow):
    double.queue(slow)
    with bench.calls(*double.settings) as calls:
        assert calls.send({"messages": QUESTION}, "edit", seconds=0.3).exchange.outcome == "timeout"
    assert [(item.purpose, item.outcome) for item in calls.exchanges] == [
        ("edit", "timeout"),
        ("probe", "reply"),
    ]


def test_an_endpoint_that_hangs_for_good_is_no_timeout_of_the_model(bench, double):
    with (
        pytest.raises(CannotProceed, match=r"\(probe\): no response"),
        bench.calls(*double.settings, "model.request_seconds=1") as calls,
    ):
        double.queue(HANG)
        double.warm_up = HANG
        calls.send({"messages": QUESTION}, "edit", seconds=0.1)


def test_closing_the_sitting_ends_a_call_in_flight(bench, double):
    def unit(endpoint):
        with endpoint.calls("unit", {}) as calls:
            calls.chat(QUESTION, "edit")

    double.queue(HANG)
    with ThreadPoolExecutor() as pool, bench.open(*double.settings) as endpoint:
        future = pool.submit(unit, endpoint)
        assert double.asked.wait(60)
    assert str(future.exception()) == "interrupted"
    assert outcomes(bench.notes(Abandoned)[0].exchanges) == ["unanswered"]


def test_refused_parameters_are_left_out_from_then_on_and_are_deviations(bench):
    asked = {"temperature": 0, "seed": 7, "top_p": 0.95, "max_tokens": 64}
    with ModelDouble(refuses=("seed", "max_tokens")) as double, bench.calls(*double.settings) as calls:
        calls.chat(QUESTION, "edit", **asked)
        calls.chat(QUESTION, "edit", **asked | {"temperature": 1})
    assert outcomes(calls.exchanges) == ["refused-parameter", "reply", "reply"]
    assert double.requests[-1].keys() == {
        "messages",
        "model",
        "temperature",
        "top_p",
        "max_completion_tokens",
        *STREAM,
    }
    found = parameter_deviations(asked, (*bench.notes(Ready)[0].exchanges, *calls.exchanges))
    assert [(item.code, item.subject, item.actual, item.count, item.total) for item in found] == [
        ("parameter-not-as-asked", "temperature", "1", 1, 2),
        ("parameter-refused", "seed", "absent", 2, 2),
        ("parameter-refused", "max_tokens", "max_completion_tokens", 2, 2),
    ]


def test_an_error_that_repeats_the_request_refuses_only_what_it_names():
    sent = {"seed": 1, "temperature": 0}
    error = {"detail": [{"loc": ["body", "temperature"], "msg": "Extra inputs", "input": sent}]}
    assert read_response(422, json.dumps(error), sent).refused_parameter == "temperature"


def test_loopback_is_reached_without_the_users_proxy(bench, double, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with bench.calls(*double.settings) as calls:
            assert calls.chat(QUESTION, "edit").text == "ok"


def test_forged_exchanges_are_contradictions(bench, double):
    with bench.calls(*double.settings) as calls:
        honest = calls.chat(QUESTION, "edit").exchange
    assert not list(exchange_contradictions([honest]))
    for forged in ({"status": 500}, {"refused_parameter": "seed"}, {"usage": Usage(1, 1, cached_tokens=2)}):
        assert list(exchange_contradictions([replace(honest, **forged)]))


values = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["choices", "message", "content", "usage", "error"]), inner)
    ),
)


@given(st.sampled_from([200, 204, 400, 401, 422, 500]), values, values)
def test_only_a_whole_completion_is_a_reply_whatever_its_usage(status, junk, usage):
    if status != 200 or "message" not in str(junk):
        assert read_response(status, json.dumps(junk), {}).outcome in ("transient", "refused")
    reading = read_response(200, json.dumps(reply("hi") | {"usage": usage}), {})
    assert (reading.message.answer, reading.usage) == ("hi", None)
