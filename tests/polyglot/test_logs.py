import pytest

from benchseal_runners.polyglot.logs import foreign_lines, new_words, quoted_solution, steady_lines


@pytest.mark.parametrize(
    ("there", "here"),
    [
        ("==== 2 failed in 0.12s ====", "=== 2 failed in 61.20s (0:01:01) ==="),
        ("<Cell object at 0x7f3a2c1b9d50>", "<Cell object at 0x7fe0a0>"),
        ("FAIL\tfare\t0.003s\n--- FAIL: TestFare (0.00s)", "FAIL\tfare\t1.2s\n--- FAIL: TestFare (0.31s)"),
        ("  x one zone (12 ms)\nTime:  0.9 s, estimated 1 s", "  x one zone\nTime:  2.05 s"),
        ("BUILD FAILED in 1m 3s", "BUILD FAILED in 950ms"),
        ("test a ... ok\ntest b ... FAILED", "test b ... FAILED\ntest a ... ok"),
        ("thread 'a' (41) panicked at src/lib.rs:2:5", "thread 'a' (7) panicked at src/lib.rs:2:5"),
        ("ld: /tmp/ccA1b2C3.o: undefined", "ld: /tmp/ccZ9y8X7.o: undefined"),
    ],
)
def test_what_varies_between_honest_runs_does_not_count(there, here):
    assert steady_lines(there) == steady_lines(here)


def test_a_value_counts():
    assert steady_lines("expected 120") != steady_lines("expected 125")


def test_a_set_in_another_order_holds_no_new_word():
    ours = "{'apple', 'pear'} != set()"
    foreign = foreign_lines("{'pear', 'apple'} != set()\nsort them first", [ours])
    assert len(foreign) == 2
    assert new_words(foreign, [ours]) == ["sort them first"]


def test_a_solution_that_the_model_wrote_itself_is_no_quotation():
    solution = "total = zones * 120\nreturn total // 2"
    foreign = [f"# {line}" for line in solution.splitlines()]
    assert quoted_solution(foreign, [solution], []) == "total = zones * 120"
    assert quoted_solution(foreign, [solution], [solution]) is None


def test_a_slow_gradle_task_and_a_mocks_address_make_no_difference():
    quick = "> Task :test FAILED\n\nChangeTest > zero() FAILED\n<MagicMock name='open' id='139916463773952'>"
    slow = "> Task :test\n\nChangeTest > zero() FAILED\n\n> Task :test FAILED\n"
    slow += "<MagicMock name='open' id='139657855687248'>"
    assert steady_lines(slow) == steady_lines(quick)
    assert steady_lines(f"> Task :return_zero\n{quick}") != steady_lines(quick)
