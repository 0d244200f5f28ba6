"""Whole runs against a faulty, slow or sampled endpoint: the score holds only the model's doing."""

import json
import pickle
from collections import deque
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchseal import verify
from benchseal.errors import CannotProceed
from benchseal_runners import Section
from benchseal_runners.settings.sampled import with_sampling
from tests.forgery import edit_json, edit_result
from tests.items.quiz import Quiz, codes_of, doubled, run_quiz, summary_of
from tests.model_double import DROP, HANG, Events, Fault, ModelDouble, chunks_of, reply, thinking_reply

FAULT_FREE = {"correct": {"scored": 4, "passed": 3}}
BEGUN = tuple(chunks_of(reply("<think>So it is</think>7"))[:-2])
FAULTS = {
    **{status: Fault(status) for status in (401, 408, 429, 502, 503, 504, 520, 524, 529)},
    "overloaded": Fault(500, "Overloaded"),
    "login page": Fault(200, body="<html>Sign in</html>"),
    "dropped": DROP,
    "broken stream": Events(BEGUN),
    "broken behind a proxy": Events((*BEGUN, "data: [DONE]\n\n")),
    "error in the stream": Events((*BEGUN, {"error": {"code": 502}})),
    "another model": reply("7") | {"model": "another"},
    "cut prompt": reply("7", input_tokens=512),
}


@pytest.fixture
def double():
    with ModelDouble(doubled, streams=True) as running:
        yield running


@settings(max_examples=20, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from([None, *FAULTS]), st.integers(1, 3)), max_size=5),
    st.booleans(),
    st.sampled_from([1, 3]),
    st.booleans(),
)
def test_no_sequence_of_faults_changes_the_score(tmp_path_factory, bursts, streams, concurrency, hits_probes):
    folder = tmp_path_factory.mktemp("faults")
    waiting = deque(name for name, times in bursts for _ in range(times))

    def next_fault():
        with suppress(IndexError):
            return waiting.popleft()

    def warm_up(_body):
        name = next_fault() if hits_probes else None
        return "ready" if name in (None, "another model", "cut prompt") else FAULTS[name]

    with ModelDouble(lambda body: FAULTS.get(next_fault()) or doubled(body), streams=streams) as double:
        double.warm_up = warm_up
        for _ in range(len(waiting) + 1):
            with suppress(CannotProceed):
                run_quiz(folder, double, "model.retries=2", f"model.concurrency={concurrency}")
                break
    summary = summary_of(folder)
    assert (summary["status"], summary["scores"], summary["refused"]) == ("complete", FAULT_FREE, 0)


@pytest.mark.parametrize(
    "chosen", [(), ("model.spending_cap=0.003", "model.prices.input=1", "model.prices.output=1")]
)
def test_a_runner_that_catches_everything_cannot_score_a_wrong_key_or_the_cap(tmp_path, double, chosen):
    double.script = lambda _: Fault(401)
    with pytest.raises(CannotProceed, match="cap" if chosen else "401"):
        run_quiz(tmp_path, double, *chosen)
    assert summary_of(tmp_path)["done"] == 0


def as_released(folder, **exchange):
    """Make it a run of version 1, in which the first item was scored after this request."""

    def plan_of_version_1(plan):
        plan["protocol"] = "items-v1"
        del plan["spec"]["request_seconds"], plan["spec"]["sampling_seed"]

    def score_fault(item):
        [asked] = item["exchanges"]
        probe = asked | {"purpose": "probe"}
        item["exchanges"] = [probe, asked | {"usage": None, **exchange}] if exchange else []
        item["scores"] = {"correct": False}

    edit_json(folder / "quiz/plan.json", plan_of_version_1)
    edit_result(folder, "quiz", "q0", score_fault)
    (folder / "quiz/summary.json").unlink()


@pytest.mark.parametrize(
    "exchange",
    [
        {"outcome": "refused", "status": 401},
        {"outcome": "endpoint-refusal", "status": 429},
        {"outcome": "endpoint-refusal", "status": 400},
        {"outcome": "timeout", "status": None},
        {},
    ],
    ids=str,
)
def test_what_an_earlier_release_scored_is_asked_again_on_the_record(tmp_path, exchange):
    with ModelDouble(doubled) as double:
        run_quiz(tmp_path, double)
        as_released(tmp_path, **exchange)
        assert summary_of(tmp_path)["scores"]["correct"]["passed"] == 2
        summary = run_quiz(tmp_path, double)
        assert run_quiz(tmp_path, double) == summary
    assert (summary["protocol"], summary["scores"], len(double.requests)) == ("items-v2", FAULT_FREE, 5)
    assert codes_of(summary)["asked-again"] == "q0"
    [earlier] = tmp_path.glob("quiz/notes/*/earlier-record.json")
    assert json.loads(earlier.read_bytes())["result"]["scores"] == {"correct": False}


@pytest.mark.parametrize(("outcome", "status"), [("refused", 401), ("endpoint-refusal", 429)])
def test_verify_refuses_a_scored_fault(tmp_path, double, outcome, status):
    def score_fault(item):
        [asked] = item["exchanges"]
        item["exchanges"] = [asked | {"purpose": "probe"}, asked | {"outcome": outcome, "status": status}]

    run_quiz(tmp_path, double)
    edit_result(tmp_path, "quiz", "q0", score_fault)
    assert [problem.code for problem in verify(tmp_path).problems] == ["contradiction"]


def test_version_1_cannot_hold_what_came_later(tmp_path, double):
    run_quiz(tmp_path, double)
    as_released(tmp_path)
    assert {problem.code for problem in verify(tmp_path).problems} == {"contradiction"}


def test_a_request_that_always_breaks_cannot_keep_a_run_from_finishing(tmp_path, double):
    double.script = lambda body: DROP if body["messages"][0]["content"].endswith("1") else doubled(body)
    for _ in range(2):
        with pytest.raises(CannotProceed):
            run_quiz(tmp_path, double)
    assert run_quiz(tmp_path, double)["refused"] == 1


def test_timeouts_are_counted_and_asked_again_under_a_higher_limit_only(tmp_path):
    with ModelDouble(doubled) as double:
        double.queue(HANG)
        slow = run_quiz(tmp_path, double, "model.request_seconds=2")
        assert (slow["timeouts"], codes_of(slow)["request-seconds"]) == (1, "2")
        with pytest.raises(CannotProceed, match="request_seconds"):
            run_quiz(tmp_path, double, "model.request_seconds=1")
        patient = run_quiz(tmp_path, double)
    assert ("timeouts" in patient, patient["scores"]) == (False, FAULT_FREE)
    assert "request-seconds" not in codes_of(patient)


@pytest.mark.parametrize(("before", "status"), [((), "incomplete"), (("0", "2", "4"), "failed")])
def test_a_truncated_prompt_leaves_no_score_until_it_is_asked_again(tmp_path, double, before, status):
    double.queue(*before, FAULTS["cut prompt"])
    with pytest.raises(CannotProceed):
        run_quiz(tmp_path, double)
    stopped = summary_of(tmp_path)
    assert (stopped["status"], codes_of(stopped)["truncated-prompt"]) == (status, f"q{len(before)}")
    assert run_quiz(tmp_path, double)["scores"] == FAULT_FREE


def test_a_resumed_run_stops_at_another_model(tmp_path, double):
    double.queue("0", Fault(401))
    with pytest.raises(CannotProceed):
        run_quiz(tmp_path, double)
    double.script = double.warm_up = lambda _: reply("2") | {"model": "another"}
    with pytest.raises(CannotProceed, match="another"):
        run_quiz(tmp_path, double)


def test_defaults_that_applied_and_unwanted_thinking_are_deviations(tmp_path, double):
    double.pages["/props"] = {"default_generation_settings": {"params": {"top_k": 40, "min_p": 0}}}
    double.script = lambda _: thinking_reply("reasoning_content", "Hm.", "0")
    greedy = codes_of(run_quiz(tmp_path / "a", double, 'model.extra_body.reasoning_effort="none"'))
    sampled = codes_of(run_quiz(tmp_path / "b", double, temperature=0.7))
    assert ("unwanted-thinking" in greedy, "server-defaults" in greedy) == (True, False)
    assert sampled == {"temperature": "0.7", "server-defaults": '{"top_k":40.0}'}


class Votes(Quiz):
    class Options(Section, frozen=True):
        temperature: float = 1

    def score(self, task):
        for own in ({}, {}, {"seed": 0}, {"seed": 1}):
            task.chat("Double 1", temperature=self.options.temperature, **own)
        return {"correct": True}


@pytest.mark.parametrize(("kind", "each"), [(Quiz, 1), (Votes, 2)])
def test_each_repeat_and_each_of_an_items_requests_has_its_own_seed(tmp_path, double, kind, each):
    seeds = []
    for repeat in (1, 2):
        double.requests.clear()
        run_quiz(tmp_path / str(repeat), double, kind=kind, repeat=repeat, temperature=0.7)
        assert {request["temperature"] for request in double.requests} == {0.7}
        seeds.append({request["seed"] for request in double.requests})
    assert min(map(len, seeds)) >= each
    assert seeds[0].isdisjoint(seeds[1])


def test_the_extended_table_reaches_a_dask_worker():
    table = with_sampling(Votes.Options)(sampling_seed=3)
    assert pickle.loads(pickle.dumps(table)) == table
