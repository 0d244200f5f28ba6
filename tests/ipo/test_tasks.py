from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from benchseal.protocols.ipo.records import KINDS, Extraction, Triple
from benchseal.protocols.ipo.tasks import make_tasks, sample_tasks
from tests.ipo.cases import DOUBLE, SPEC


def extraction(pairs, program=DOUBLE, **marks):
    fields = {"is_correct": True, "within_steps": True, "fixed_point": False, **marks}
    triples = (
        Triple("assert", n, str(given), "0", str(value), **fields) for n, (given, value) in enumerate(pairs)
    )
    return Extraction("f", program, program, len(pairs), True, tuple(triples), ())


def tasks_of(pairs, **marks):
    return make_tasks(SPEC, {"P/1": extraction(pairs, **marks)})


PAIRS = [(n, 2 * n) for n in range(2, 8)]
PROBLEMS = st.lists(st.dictionaries(st.integers(0, 6), st.integers(0, 4)), max_size=4)


@given(PROBLEMS)
def test_tasks_are_balanced_distinct_and_hide_what_they_grade(problems):
    tasks = make_tasks(SPEC, {f"P/{n}": extraction(list(pairs.items())) for n, pairs in enumerate(problems)})
    assert len({task.prompt for task in tasks}) == len({task.id for task in tasks}) == len(tasks)
    for problem in {task.problem for task in tasks}:
        own = [task for task in tasks if task.problem == problem]
        assert len(set(Counter(task.kind for task in own).values())) == len({task.split for task in own}) == 1
    for task in tasks:
        if task.kind == "induction":
            assert task.truth.hidden
            assert not any(f"f({arguments})" in task.prompt for arguments, _ in task.truth.hidden)


def test_a_failing_program_gives_its_real_outputs_and_no_induction():
    tasks = tasks_of(PAIRS, is_correct=False)
    assert {task.kind for task in tasks} == {"deduction", "abduction"}
    assert [task.answer for task in tasks if task.kind == "deduction"] == ["4", "6", "8"]


def test_no_task_rests_on_a_long_or_slow_call():
    assert not tasks_of(PAIRS, within_steps=False)
    assert not tasks_of([(1, [0] * 400), (2, [1] * 400)])


def test_no_task_has_an_answer_that_cannot_be_given():
    assert {task.kind for task in tasks_of([(1, "'</answer>'")])} == {"abduction"}


def test_tasks_that_a_constant_or_a_copy_solves_are_marked():
    def marks(pairs, **more):
        return {(task.kind, task.by_constant, task.by_copy) for task in tasks_of(pairs, **more)}

    assert marks(PAIRS) == {(kind, False, False) for kind in KINDS}
    assert marks([(n, 77) for n in range(6)]) == {(kind, True, False) for kind in KINDS}
    assert marks([(f"9, {n}", n) for n in range(2, 8)]) == {(kind, False, True) for kind in KINDS}
    assert ("abduction", False, True) in marks(PAIRS, fixed_point=True)


def test_the_sample_is_seeded_and_takes_the_kinds_in_turn():
    tasks = make_tasks(
        SPEC, {f"P/{n}": extraction([(a + 9 * n, b) for a, b in PAIRS], f"#{n}") for n in range(9)}
    )
    one, other = (sample_tasks(replace(SPEC, answers=6, seed=seed), tasks) for seed in (1, 2))
    assert [task.kind for task in one] == [*KINDS, *KINDS]
    assert one == sample_tasks(replace(SPEC, answers=6, seed=1), tasks[::-1]) != other
