"""The model writes `2 * x` for both problems. That is right for one of them."""

import shutil

import pytest

from benchseal.protocols.rlvr.curriculum import curriculum_of
from benchseal.protocols.rlvr.records import Steps
from benchseal.protocols.rlvr.schedule import schedule
from benchseal_runners.rlvr.grader import shown_inputs
from tests.forgery import edit_result, rederive
from tests.rlvr.reading import outcome_of, problems_in, replayed, results_of, summary_of
from tests.rlvr.small_run import TESTED, trained_at_test_time

LAST = "trained/round-1/evaluation"


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    return trained_at_test_time(tmp_path_factory.mktemp("test-time") / "run")


@pytest.fixture
def run(honest, tmp_path):
    return shutil.copytree(honest, tmp_path / "run")


def test_the_pass_rate_is_reported_before_and_after_each_round(honest):
    summary = summary_of(honest)
    rates = {
        one["unit"]: (one["held_out"]["correct"], one["held_out"]["asked"]) for one in summary["evaluations"]
    }
    assert rates == dict.fromkeys(("base/evaluation", LAST, "control/round-1/evaluation"), (1, 2))
    assert (summary["verdict"], summary["claim"]) == ("no effect shown", "executed")
    assert {verdict for verdict, _ in replayed(honest).values()} == {"agreed"}


def test_training_tasks_come_from_the_models_program_and_never_from_a_tests_input(honest):
    results = results_of(honest)
    for attempt in results["base/evaluation"].programs:
        triples = attempt.practice.triples
        assert triples
        assert all(int(one.actual_output) == 2 * int(one.input) for one in triples)
        assert {one.input for one in triples}.isdisjoint(map(str, TESTED))
    trained = {
        group.task for one in results.values() if type(one) is Steps for step in one.steps for group in step
    }
    assert {task.split("_")[1] for task in trained} == {"deduction", "abduction", "induction"}


def test_a_judging_test_among_the_training_triples_fails_verify(run):
    def leak(result):
        result["programs"][0]["practice"]["triples"][0].update(
            input="41", expected_output="82", actual_output="82"
        )

    edit_result(run, "rlvr", "base/evaluation", leak)
    assert 'with the input "41", which a test that judges it has' in problems_in(run)[0]


def test_a_made_up_triple_passes_verify_and_fails_replay(run):
    def make_up(result):
        result["programs"][0]["practice"]["triples"][0].update(expected_output="777", actual_output="777")

    edit_result(run, "rlvr", LAST, make_up)
    rederive(run)
    verdict, detail = replayed(run)[LAST]
    assert verdict == "disagreed"
    assert "is not one that the program gives" in detail


def test_a_made_up_return_value_earns_a_reward_in_verify_and_fails_replay(run):
    evidence = outcome_of(run).evidence
    unit = next(unit for unit in schedule(evidence.plan.spec) if unit.steps)
    tasks = curriculum_of(evidence).pool(unit, results_of(run)).tasks

    def forge(result):
        group = next(group for step in result["steps"] for group in step if "_abduction_" in group["task"])
        output = tasks[group["task"]].truth.output
        group["rollouts"][0].update(reply="12345</answer>", returned=[output], grade="correct", reward=1.0)

    edit_result(run, "rlvr", unit.id, forge)
    rederive(run)
    verdict, detail = replayed(run)[unit.id]
    assert verdict == "disagreed"
    assert "is recorded as correct, but is wrong" in detail


def test_examples_are_the_literal_calls_that_a_prompt_shows():
    prompt = "assert f([1, (2, 3)], ')') == 2\n>>> f(4)\n>>> f(4)\ng.f(5), off(6), f(y), def f(x):"
    assert shown_inputs(prompt, "f") == ["[1, (2, 3)], ')'", "4"]
