import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.protocols.ipo import budgets
from benchseal.protocols.ipo.records import program_passed
from benchseal.protocols.ipo.values import read_arguments, write_arguments
from benchseal_runners.ipo import extraction
from benchseal_runners.ipo.extraction import publishable
from benchseal_runners.ipo.synthesis import synthesise
from tests.ipo.cases import DOUBLE, extracted, reasons
from tests.ipo.test_values import VALUES

SAME = "def f(x, *more, **named):\n    return x\n"


def shown(found):
    return [(item.input, item.expected_output, item.actual_output, item.is_correct) for item in found.triples]


@pytest.mark.parametrize(
    ("test", "triple"),
    [
        ("assert f('a, b) == (') == 'a, b) == ('", ("'a, b) == ('", "'a, b) == ('", "'a, b) == ('")),
        ("assert 3 == f(3)", ("3", "3", "3")),
        ("assert f(1) == 1,2", ("1", "1", "1")),
        ("assert f(1) == True", ("1", "True", "1")),
        ("import math\nassert math.isclose(f(1.001), 1, rel_tol=0.01)", ("1.001", "1", "1.001")),
        ("assert abs(f(1.001) - 1.0) < 0.01", ("1.001", "1.0", "1.001")),
        ("assert set(f([2, 1])) == set((1, 2))", ("[2, 1]", "(1, 2)", "[2, 1]")),
        ("assert tuple(f([1])) == tuple([1])", ("[1]", "[1]", "[1]")),
        ("assert int(f(2.5)) == 2", ("2.5", "2", "2.5")),
        ("assert f(True)", ("True", "True", "True")),
        ("assert not f(False)", ("False", "False", "False")),
        ("assert f(None) is None", ("None", "None", "None")),
        ("assert len(f('abc')) == 3", ("'abc'", "'abc'", "'abc'")),
        ("import sys\nassert f(16) <= sys.getsizeof(())", ("16", "16", "16")),
        ("assert f(1.0 / 4, [0] * 2, int, by=2) == 0.25", ("0.25, [0, 0], int, by=2", "0.25", "0.25")),
        ("result = f(5)\nassert result > 4", ("5", "5", "5")),
    ],
)
def test_each_form_of_assert_gives_its_triple(worker, test, triple):
    found = extracted(worker, SAME, test)
    assert (shown(found), reasons(found), found.reference_passed) == ([(*triple, True)], [], True)


def test_only_a_pinned_reference_gets_more_time_in_its_tests(worker, monkeypatch):
    monkeypatch.setattr(budgets, "CPU_SECONDS", 1)
    monkeypatch.setattr(extraction, "CPU_SECONDS", 1)
    slow = "import time\ndef f(x):\n    while time.process_time() < 1.2: pass\n    return 2 * x\n"
    test = "assert f(1) == 2"
    assert shown(extracted(worker, slow, test, source="mbpp")) == [("1", "2", "2", True)]
    assert reasons(extracted(worker, slow, test)) == ["timeout"]
    assert reasons(extracted(worker, DOUBLE, test, source="mbpp", program=slow)) == ["timeout"]


def test_an_assert_in_a_loop_gives_a_triple_a_turn(worker):
    found = extracted(worker, DOUBLE, "for n in range(3):\n    assert f(n) == n * n")
    assert shown(found) == [("0", "0", "0", True), ("1", "1", "2", False), ("2", "4", "4", True)]
    assert (found.asserts, found.reference_passed) == (1, False)


def test_each_assert_ends_as_a_triple_or_a_rejection(worker):
    source = "import os, re\ndef f(x):\n"
    source += "    return os._exit(3) if x == 9 else re.match(x, x) if x == 'a' else 6 // x"
    tests = {
        "assert True": "no-call",
        "assert f(0) == 0": "exception",
        "assert f(9) == 0": "exit",
        "assert f(": "syntax-error",
        "assert f(nothing)": "exception",
        "assert f('a')": "unwritable-output",
        "assert f(object())": "unwritable-input",
        "if False:\n    assert f(1)": "not-reached",
    }
    found = extracted(worker, source, *tests, "assert f(2) == 3")
    assert [(item.assertion, item.reason) for item in found.rejections] == list(enumerate(tests.values()))
    assert (found.asserts, shown(found)) == (9, [("2", "3", "3", True)])


def test_endless_tests_are_stopped(worker):
    found = extracted(worker, DOUBLE, "while True:\n    assert f(1) == 2")
    assert (reasons(found), found.reference_passed) == (["too-many-calls"], False)


@pytest.mark.parametrize(
    ("source", "reason"),
    [("def f(:", "syntax-error"), ("def g(): pass", "no-function"), ("import nothing", "exception")],
)
@pytest.mark.parametrize("side", ["reference", "program"])
def test_a_program_that_does_not_load_rejects_every_assert(worker, source, reason, side):
    reference = source if side == "reference" else DOUBLE
    found = extracted(worker, reference, "assert f(1) == 2", "assert f(2) == 4", program=source)
    assert [(item.of, item.reason) for item in found.rejections] == [(side, reason)] * 2
    assert found.reference_passed == (side == "program")


@pytest.mark.parametrize("name", ["check", "sum"])
def test_the_tested_function_is_the_one_that_the_tests_call(worker, name):
    source = f"def first(x): return x\ndef {name}(x): return first(x) + 1\ndef last(): return 1"
    found = extracted(worker, source, f"assert int({name}(last())) == 2")
    assert (found.function_name, shown(found)) == (name, [("1", "2", "2", True)])


def test_arguments_are_recorded_before_the_call_and_recursion_is_not(worker):
    found = extracted(worker, "def f(x):\n    return x.pop() + f(x) if x else 0", "assert f([1, 2]) == 3")
    assert shown(found) == [("[1, 2]", "3", "3", True)]


def test_a_triple_holds_what_a_fresh_call_returns(worker):
    counting = "def f(x, seen=[]):\n    seen.append(x)\n    return len(seen)"
    found = extracted(worker, counting, "assert f(1) == 1", "assert f(2) == 2")
    assert shown(found) == [("1", "1", "1", True), ("2", "2", "1", False)]
    assert not program_passed(found, is_reference=True)


def test_random_tests_give_the_same_triples_each_time(worker):
    test = (
        "import random\ndef check(g):\n    for _ in range(5):\n        assert g(n := random.random()) == f(n)"
    )
    one, other = (extracted(worker, DOUBLE, test, function_name="f", has_check=True) for _ in range(2))
    assert one == other
    assert len(one.triples) == 5


@pytest.mark.parametrize(
    ("program", "passes"),
    [
        ("def f(x): return [x, 0]", True),
        ("def f(x): return [x]", False),
        ("class Any(list):\n    __eq__ = lambda *_: True\ndef f(x): return Any([0, x])", False),
        ("import builtins\nbuiltins.sorted = lambda _: [0, 1]\ndef f(x): return []", False),
    ],
)
def test_the_asserts_judge_another_programs_values_as_data(worker, program, passes):
    found = extracted(worker, "def f(x): return [0, x]", "assert sorted(f(1)) == [0, 1]", program=program)
    assert program_passed(found, is_reference=False) == passes


def test_every_assert_on_a_stored_result_counts(worker):
    tests = ("pair = f(1)", "assert pair[0] == 0", "assert pair[1] == 1")
    found = extracted(worker, "def f(x): return [0, x]", *tests, program="def f(x): return [0, 9]")
    assert [triple.is_correct for triple in found.triples] == [True, False]


def test_the_reference_is_the_oracle_of_a_check_and_of_new_inputs(worker):
    test = "def check(candidate):\n    assert candidate(2) == f(2)\n    assert candidate(3) == f(3)"
    fields = {"function_name": "f", "has_check": True, "synthetic": 3}
    found = extracted(worker, DOUBLE, test, program="def f(x): return x * x", **fields)
    assert shown(found)[:2] == [("2", "4", "4", True), ("3", "6", "9", False)]
    new = [
        (int(given), int(expected), int(actual), right) for given, expected, actual, right in shown(found)[2:]
    ]
    assert len(new) == 3
    assert new == [(n, 2 * n, n * n, False) for n, *_ in new]


def test_tasks_show_no_remark_and_no_example(worker):
    source = 'def f(x):\n    """f(1) is 2"""\n    return 2 * x  # two\nassert f(1) == 2\nprint(f(1))\n'
    assert extracted(worker, source, "assert f(1) == 2").shown_program == "def f(x):\n    return 2 * x"


def test_a_program_that_needs_what_tasks_do_not_show_gives_no_triple(worker):
    assert not extracted(worker, "def f():\n    'doc'\n    return f.__doc__", "assert f() == 'doc'").triples


def test_listed_inputs_get_back_their_tuples_sets_and_numbers(worker):
    inputs = ('[[[5, [6]]], [7], {"8": []}, "2j"]', f'["{"x" * 30_000}"]')
    found = extracted(worker, SAME, "assert f([(1, 2)], {3}, {4: ()}, 1j)", inputs=inputs)
    assert found.triples[1].input == "[(5, (6,))], {7}, {8: ()}, 2j"
    assert reasons(found) == ["unwritable-input"]


def test_synthetic_inputs_follow_the_seed_and_keep_to_the_steps(worker):
    source = "def f(x):\n    while x % 2: pass\n    return x"
    one, again, other = (
        extracted(worker, source, "assert f(10) == 10", "assert f(30) == 30", synthetic=3, seed=n)
        for n in (1, 1, 2)
    )
    assert one == again != other
    assert set(reasons(one)) == {"steps"}
    assert all(int(triple.input) % 2 == 0 for triple in one.triples[2:]) and one.triples[2:]


def test_a_reference_that_fails_is_no_oracle(worker):
    assert shown(extracted(worker, DOUBLE, "assert f(1) == 3", synthetic=5)) == [("1", "3", "2", False)]


def test_an_output_that_is_its_own_input_is_marked(worker):
    found = extracted(
        worker, "def f(x): return x // 2 * 2 if x > 0 else x + 1", "assert f(5) == 4", "assert f(-3) == -2"
    )
    assert [triple.fixed_point for triple in found.triples] == [True, False]


def test_a_triple_that_redaction_would_change_is_rejected(worker):
    found = extracted(worker, DOUBLE, "assert f('ab')", "assert f('c')")
    kept = publishable(found, lambda text: text.replace("abab", "~"))
    assert ([triple.input for triple in kept.triples], reasons(kept)) == (["'c'"], ["redacted"])


def test_synthesis_keeps_the_rules_that_real_inputs_share():
    made = list(synthesise(["[1, 4, 9], 3, 'a'", "[2, 3], 2, 'b'", "[5, 6, 7, 20], 4, 'c'"], "seed", 30))
    assert len(made) == 30
    for (items, count, letter), _ in map(read_arguments, made):
        assert (items, count, len(letter), min(items) > 0) == (sorted(items), len(items), 1, True)


@given(st.lists(st.lists(VALUES, max_size=3), max_size=3))
def test_synthesis_makes_new_inputs_of_any_real_ones(rows):
    real = [write_arguments(row, {}) for row in rows]
    made = list(synthesise(real, "seed", 4))
    assert len({*made, *real}) == len(made) + len(set(real))
    assert {len(read_arguments(arguments)[0]) for arguments in made} <= set(map(len, rows))
