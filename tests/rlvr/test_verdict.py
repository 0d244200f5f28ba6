"""The paired test, the verdict, the baselines and the split, as pure functions."""

from fractions import Fraction
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.stats import binomtest

from benchseal.protocols.rlvr.baselines import right_guesses, trivial_tasks
from benchseal.protocols.rlvr.curriculum import Curriculum
from benchseal.protocols.rlvr.records import Baselines
from benchseal.protocols.rlvr.significance import difference, sign_flip_p, verdict
from tests.rlvr.reading import outcome_of
from tests.runs import shared_run


@given(st.lists(st.integers(-4, 4), max_size=9))
def test_p_is_the_share_of_all_sign_choices_that_go_as_far(changes):
    sums = [sum(map(int.__mul__, signs, changes)) for signs in product((1, -1), repeat=len(changes))]
    assert sign_flip_p(changes) == Fraction(sum(abs(one) >= abs(sum(changes)) for one in sums), len(sums))


@given(st.integers(1, 60), st.integers(0, 60))
def test_with_one_task_a_problem_it_is_mcnemars_exact_test(gained, lost):
    assert float(sign_flip_p([1] * gained + [-1] * lost)) == pytest.approx(
        binomtest(gained, gained + lost).pvalue
    )


def changed(gained, lost, tasks_per_problem=1):
    after = {f"task {number}": number < gained for number in range(gained + lost)}
    problems = {task: str(number // tasks_per_problem) for number, task in enumerate(after)}
    return difference({task: not passed for task, passed in after.items()}, after, problems)


def test_nine_gains_count_as_three_if_they_are_in_three_problems():
    assert (changed(9, 0).p_millionths, changed(9, 0).significant) == (3907, True)
    assert (changed(9, 0, 3).p_millionths, changed(9, 0, 3).significant) == (250_000, False)


@pytest.mark.parametrize(
    ("against_start", "against_control", "expected"),
    [
        ((6, 0), (6, 0), "improved"),
        ((5, 0), (20, 0), "no effect shown"),
        ((20, 0), (2, 1), "no effect shown"),
        ((20, 0), (0, 20), "no effect shown"),
        ((0, 0), (0, 0), "no effect shown"),
        ((0, 6), (20, 0), "worse"),
    ],
)
def test_improved_needs_a_gain_over_both_the_start_and_the_control(against_start, against_control, expected):
    assert verdict(changed(*against_start), changed(*against_control)) == expected


@pytest.fixture(scope="module")
def spec():
    return replace(outcome_of(shared_run("rlvr")).evidence.plan.spec, eval_tasks=2000)


def test_copying_includes_an_item_inside_an_argument(spec):
    tasks = Curriculum(spec, None).held_out
    right = right_guesses(tasks, Baselines({}))
    last_items = {task.id for task in tasks if task.problem.startswith("Easy/last-")}
    assert last_items
    assert last_items <= {guess.task.id for guess in right if guess.key == "copy: arguments[0][-1]"}
    trivial = trivial_tasks(tasks, right)
    assert last_items <= trivial
    assert any(task.id not in trivial for task in tasks if task.problem.startswith("Easy/next-"))


@settings(max_examples=8)
@given(seed=st.integers(0, 2**31 - 1), percent=st.integers(5, 90))
def test_no_step_or_warm_start_ever_draws_a_held_out_problem(spec, seed, percent):
    curriculum = Curriculum(replace(spec, seed=seed, held_out_percent=percent), None)
    pool, held_out = curriculum.training, {task.problem for task in curriculum.held_out}
    drawn = [*pool.batch(1, 1), *pool.batch(90, 3), *(pool.tasks[one.task] for one in pool.examples())]
    assert held_out
    assert held_out.isdisjoint(task.problem for task in (*drawn, *pool.tasks.values()))
