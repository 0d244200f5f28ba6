"""What the model is told, and whose failure each outcome is."""

import pytest

from benchseal.errors import CannotProceed
from benchseal.protocols.polyglot.audit import cause_of
from benchseal.protocols.shared.model import Abandoned
from benchseal_runners.exercism.aider.environment import upstream_prompts
from benchseal_runners.polyglot import aider_process
from tests.model_double import (
    DROP,
    FILTERED,
    HANG,
    LLAMA_CPP_EXHAUSTED,
    OUTPUT_LIMIT,
    THINKING_FORMS,
    UNPARSED,
    Fault,
    reply,
    thinking_reply,
)
from tests.polyglot.harness import purposes
from tests.polyglot.replies import SUMMARY, reference_reply, whole

TASK = "python/bus-fare"


def solution(text):
    return whole({"bus_fare.py": text})


WRONG = solution("def fare(zones, age):\n    return 200")
LONG_AND_WRONG = "Let me think about fares. " * 400 + "\n\n" + WRONG


def test_the_two_messages_are_upstreams(harness, samples):
    run = harness.solve(TASK, WRONG)
    assert [attempt.test.passed for attempt in run.attempts] == [False, True]
    first, second = (request.pop("messages")[-1]["content"] for request in harness.double.requests)
    prompts = {name: text.format(file_list="bus_fare.py") for name, text in upstream_prompts().items()}
    assert first.startswith(samples[TASK].instructions + prompts["instructions_addendum"])
    assert second.startswith("=====")
    assert f"3 failed, 1 passed  {'=' * 26}{prompts['test_failures']}" in second
    assert "rootdir: bus-fare\n" in second
    sent = {"temperature": 0, "top_p": 0.95, "seed": 20261015, "max_tokens": 8192, "reasoning_effort": "none"}
    streamed = {"stream": True, "stream_options": {"include_usage": True}}
    assert harness.double.requests == [{"model": "double", **sent, **streamed}] * 2


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (WRONG, "wrong-answer"),
        (solution("def price():\n    return 200"), "build-error"),
        (solution("import no_such_package"), "missing-dependency"),
        ("I would rather not.", "malformed"),
        ("", "malformed"),
        (LLAMA_CPP_EXHAUSTED, "context-exhausted"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_failure_has_its_cause(harness, answer, cause):
    run = harness.solve(TASK, answer, attempts=1)
    assert (run.passed, cause_of(run), purposes(run)) == (False, cause, ["edit"])


def test_a_reply_that_is_cut_off_is_discarded(harness, samples):
    run = harness.solve(TASK, reply(reference_reply(samples[TASK]), "length"), attempts=1)
    assert (cause_of(run), run.files) == ("cut-off", {})


def test_input_over_the_limit_is_not_sent(harness):
    noisy = solution("def fare(zones, age):\n    print(*range(9000))")
    run = harness.solve(TASK, noisy)
    assert (cause_of(run), purposes(run)) == ("context-exhausted", ["edit"])
    assert run.attempts[1].edit.over_limit


def test_a_test_that_never_ends_is_reported_to_the_model(harness):
    sleeps = solution("import time\ntime.sleep(600)")
    run = harness.solve(TASK, sleeps, sleeps, test_seconds=1)
    assert (cause_of(run), run.out_of_time) == ("timeout", False)
    assert harness.double.requests[1]["messages"][-1]["content"].startswith("Tests timed out!\n####")


def test_a_slow_model_runs_out_of_time_and_gets_no_second_attempt(harness):
    run = harness.solve(TASK, HANG, task_seconds=2)
    assert (cause_of(run), run.out_of_time, len(run.attempts)) == ("timeout", True, 1)


def test_a_pause_after_a_fault_is_not_the_tasks_time(harness):
    run = harness.solve(TASK, Fault(429, headers={"Retry-After": "3"}), task_seconds=3)
    assert (run.passed, run.out_of_time) == (True, False)
    assert run.lost_ms >= 3000


def test_transient_faults_are_retried_within_the_attempt(harness):
    run = harness.solve(TASK, Fault(500), DROP)
    assert [exchange.outcome for exchange in run.exchanges] == ["transient", "unanswered", "reply"]
    assert run.attempts[0].test.passed


@pytest.mark.parametrize("status", [400, 401, 403, 500])
def test_a_lasting_fault_is_never_scored_and_its_attempt_is_kept(harness, status):
    def fail_from_now_on(_body):
        harness.double.warm_up = Fault(status)
        return Fault(status)

    harness.double.script = fail_from_now_on
    with pytest.raises(CannotProceed, match=f"HTTP {status}"):
        harness.solve(TASK, LONG_AND_WRONG)
    (abandoned,) = harness.bench.notes(Abandoned)
    assert [exchange.purpose for exchange in abandoned.exchanges[:2]] == ["edit", "summary"]


def test_a_summary_that_the_endpoint_refuses_is_skipped(harness):
    run = harness.solve(TASK, LONG_AND_WRONG, Fault(400), Fault(400))
    assert purposes(run)[:5] == ["edit", "summary", "probe", "summary", "edit"]
    assert (run.passed, sum(attempt.edit.summaries_skipped for attempt in run.attempts)) == (True, 1)


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ([OUTPUT_LIMIT] * 2, "cut-off"),
        ([UNPARSED] * 2, "malformed"),
        ([FILTERED] * 2, "content-filter"),
        ([Fault(403)] * 4, "endpoint-refusal"),
    ],
)
def test_an_error_in_place_of_each_reply_is_the_tasks_cause(harness, answers, cause):
    assert cause_of(harness.solve(TASK, *answers)) == cause


@pytest.mark.parametrize("form", THINKING_FORMS)
def test_a_draft_in_the_thinking_does_not_spoil_the_edit(harness, form):
    task = harness.tasks[TASK]
    draft = whole({task.solution[0]: "draft = None"})
    run = harness.solve(TASK, thinking_reply(form, f"Perhaps:\n{draft}No.", reference_reply(task)))
    assert (len(run.attempts), run.passed, list(run.files)) == (1, True, [task.solution[0]])


def test_a_long_history_is_summarised_before_the_next_request(harness):
    run = harness.solve(TASK, LONG_AND_WRONG)
    assert purposes(run) == ["edit", "summary", "edit"]
    assert SUMMARY in harness.said(2)
    assert "Let me think" not in harness.said(2)


@pytest.mark.parametrize("summary", ["", LLAMA_CPP_EXHAUSTED], ids=["empty", "exhausted"])
def test_without_a_summary_the_history_stays(harness, samples, summary):
    run = harness.solve(TASK, LONG_AND_WRONG, summary)
    assert run.attempts[0].edit.summaries_skipped == 1
    assert samples[TASK].instructions in harness.said(2)


def test_a_malformed_reply_is_repaired_and_a_header_is_linted_as_cpp(harness):
    run = harness.solve("cpp/bus-fare", "Here:\n\n```\nint x;\n```\n")
    assert (purposes(run), run.attempts[0].edit.malformed) == (["edit", "format-repair"], 1)
    assert (run.passed, harness.findings("cpp/bus-fare", run)) == (True, [])


CONTROL = {"header_language": "c", "format_repair": False, "summaries": False, "map_tokens": 1024}


def test_a_header_that_is_linted_as_c_costs_three_more_calls(harness, samples):
    run = harness.solve("cpp/shelf-label", **CONTROL)
    assert (run.passed, purposes(run)) == (True, ["edit", *["lint-repair"] * 3])


def test_repairs_and_summaries_can_be_off_and_a_map_on(harness):
    unnamed = "Here:\n\n```\nint x;\n```\n"
    run = harness.solve(TASK, LONG_AND_WRONG + whole({"notes.txt": "a"}), unnamed, **CONTROL)
    assert (purposes(run), cause_of(run)) == (["edit", "edit"], "malformed")
    assert "def test_one_zone" in harness.said(0)


def test_another_edit_format_works_without_lint_and_shows_no_date(harness):
    right = "    return 0 if age < 6 else (150 + 50 * zones) // (1 + (age >= 65))\n    unknown"
    edit = f"bus_fare.py\n```\n<<<<<<< SEARCH\n    pass\n=======\n{right}\n>>>>>>> REPLACE\n```\n"
    run = harness.solve(TASK, edit, edit_format="diff", lint=False, reasoning_effort="")
    assert (run.passed, purposes(run)) == (True, ["edit"])
    assert "Current date" not in harness.said(0)
    assert "reasoning_effort" not in harness.double.requests[0]


@pytest.mark.parametrize(
    "text", ["x = '\0'", "x = '\ud83d'", "x = " + "(" * 5000], ids=["null", "half", "deep"]
)
def test_no_reply_stops_the_run(harness, text):
    run = harness.solve(TASK, *[solution(text)] * 8, attempts=1)
    assert not run.passed


def test_a_reply_that_hangs_aider_is_a_timeout_and_the_next_task_runs(harness, monkeypatch):
    monkeypatch.setattr(aider_process, "GRACE_SECONDS", 0)
    many = whole({f"module_{number}.py": "x = 1" for number in range(1000)})
    run = harness.solve(TASK, many, task_seconds=3)
    assert (cause_of(run), run.attempts[0].edit.crash) == ("timeout", "Aider did not finish with a reply.")
    assert harness.solve(TASK).passed
