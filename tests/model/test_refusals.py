"""Errors that are a unit's outcome, and the limits past which they stop the run."""

import pytest
from msgspec.structs import replace

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.model import ModelIdentity, Ready
from benchseal.protocols.shared.model_checks import exchange_contradictions
from benchseal.protocols.shared.model_use import task_use
from benchseal_runners.model import RefusalLimit
from tests.model.bench import QUESTION
from tests.model_double import DROP, FILTERED, HANG, OUTPUT_LIMIT, UNPARSED, Fault, reply

NO_MESSAGE = {"choices": [{"message": None, "finish_reason": "content_filter"}]}


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (OUTPUT_LIMIT, "cut-off"),
        (UNPARSED, "invalid-output"),
        (FILTERED, "content-filter"),
        (NO_MESSAGE, "content-filter"),
    ],
)
def test_a_known_error_is_the_outcome_at_once(bench, double, answer, outcome):
    double.queue(answer)
    with bench.calls(*double.settings) as calls:
        assert calls.chat(QUESTION, "edit", max_tokens=5, seed=1).text == ""
    assert [exchange.outcome for exchange in calls.exchanges] == [outcome]
    assert not list(exchange_contradictions(calls.exchanges))


@pytest.mark.parametrize(
    "said",
    [
        "Reasoning is mandatory for this endpoint and cannot be disabled.",
        "Budget 0 is invalid. This model only works in thinking mode.",
    ],
)
def test_a_model_that_must_think_refuses_reasoning_effort(bench, double, said):
    double.script = lambda body: Fault(400, said) if "reasoning_effort" in body else "ok"
    with bench.calls(*double.settings) as calls:
        assert calls.chat(QUESTION, "edit", reasoning_effort="none").text == "ok"
    assert calls.exchanges[0].refused_parameter == "reasoning_effort"


@pytest.mark.parametrize("answer", [OUTPUT_LIMIT, UNPARSED, reply(None, finish_reason="length")])
def test_a_model_that_is_still_thinking_passes_the_warm_up_and_the_probe(bench, double, answer):
    double.warm_up = answer
    double.queue(HANG)
    with bench.calls(*double.settings) as calls:
        assert calls.send({"messages": QUESTION}, "edit", seconds=0.1).exchange.outcome == "timeout"
    assert len(bench.notes(Ready)[0].exchanges) == 1


@pytest.mark.parametrize(("fault", "tries"), [(Fault(400), 1), (Fault(403), 1), (Fault(500), 3)])
def test_a_request_that_always_fails_while_a_probe_is_answered_is_refused(bench, double, fault, tries):
    double.script = lambda _: fault
    with bench.calls(*double.settings, "model.retries=2") as calls:
        refusal = calls.chat(QUESTION, "edit", top_k=3).exchange
    assert [exchange.purpose for exchange in calls.exchanges] == [*["edit"] * tries, "probe", "edit"]
    assert (refusal, refusal.outcome) == (calls.exchanges[-1], "endpoint-refusal")
    assert calls.exchanges[-2].parameters == refusal.parameters
    assert not list(exchange_contradictions(calls.exchanges))
    assert "no probe was answered" in next(exchange_contradictions([refusal]))


@pytest.mark.parametrize(
    "fault",
    [
        *map(Fault, (408, 429, 502, 503, 504, 520, 524, 529)),
        Fault(500, "Overloaded"),
        Fault(200, body=""),
        DROP,
    ],
)
def test_a_limit_or_a_gateways_error_stops_the_run_although_a_probe_would_pass(bench, double, fault):
    double.script = lambda _: fault
    with pytest.raises(CannotProceed), bench.calls(*double.settings, "model.retries=1") as calls:
        calls.chat(QUESTION, "edit")
    assert {item.outcome for item in calls.exchanges if item.purpose == "edit"} <= {"transient", "unanswered"}


def test_an_outage_that_ends_before_the_probe_refuses_nothing(bench, double):
    double.queue(Fault(500), Fault(500))
    with bench.calls(*double.settings, "model.retries=1") as calls:
        assert calls.chat(QUESTION, "edit").text == "ok"


@pytest.mark.parametrize(
    "faults",
    [
        [Fault(500), Fault(502), Fault(502)],
        [Fault(500), Fault(500), Fault(502)],
        [Fault(401)] * 2,
        [Fault(402)] * 2,
        [Fault(429, "insufficient_quota")] * 2,
        [Fault(429), *[Fault(429, headers={"Retry-After": "86400"})] * 2],
    ],
)
def test_a_fault_that_varies_or_lies_in_the_account_stops_the_run(bench, double, faults):
    double.queue(*faults)
    with pytest.raises(CannotProceed), bench.calls(*double.settings, "model.retries=1") as calls:
        calls.chat(QUESTION, "edit")


def test_a_parameter_that_is_refused_in_unknown_words_is_no_units_outcome(bench, double):
    double.script = double.warm_up = lambda body: Fault(400) if "top_k" in body else "ok"
    with pytest.raises(CannotProceed, match="HTTP 400"), bench.calls(*double.settings) as calls:
        calls.chat(QUESTION, "edit", top_k=3)


def test_a_tasks_figures_leave_out_probes_and_the_time_of_failed_tries(bench, double):
    double.queue(Fault(500), HANG)
    with bench.calls(*double.settings) as calls:
        calls.send({"messages": QUESTION}, "edit", seconds=0.5)
    timed = [replace(one, duration_ms=ms) for one, ms in zip(calls.exchanges, (1, 20, 300), strict=True)]
    use = task_use(ModelIdentity("double", "local"), timed)
    assert (use.requests, use.api_ms, use.input_tokens) == (2, 20, 0)


def test_half_of_the_units_may_be_refused_and_no_more():
    limit = RefusalLimit(units=4, refused_before=1)
    limit.count(refused=True, scored=False)
    limit.count(refused=True)
    with pytest.raises(CannotProceed, match="3 of the 4 tasks"):
        limit.count(refused=True)


def test_a_row_of_refusals_stops_a_sitting_and_the_next_gets_past_it():
    limit = RefusalLimit(units=100, refused_before=20)
    for refused in (*[True] * 4, False, *[True] * 4):
        limit.count(refused=refused)
    with pytest.raises(CannotProceed, match="5 tasks in a row"):
        limit.count(refused=True)
    RefusalLimit(units=100, refused_before=28).count(refused=True)
