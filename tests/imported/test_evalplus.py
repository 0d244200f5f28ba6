import pytest

from tests.imported.files import by_name, evalplus_file, read, scores, verdicts, write

BOTH, BASE, ADDED, NEITHER = ("pass", "pass"), ("pass", "fail"), ("fail", "pass"), ("timeout", "fail")


def test_plus_needs_the_base_tests_too(tmp_path):
    statuses = {f"HumanEval/{n}": [(BOTH, BASE, ADDED, NEITHER)[n % 4]] for n in range(164)}
    stated = {"base": {"pass@1": 0.5}, "plus": {"pass@1": 0.25}}
    results = read(evalplus_file(tmp_path / "a_eval_results.json", statuses, pass_at_k=stated))
    assert verdicts(results) == {"equal": 2}
    assert (results.benchmark, results.tasks[0].scores, results.is_subset) == (
        "HumanEval+",
        ("plus", "base"),
        False,
    )
    stated["plus"]["pass@1"] = 0.5
    assert (
        read(evalplus_file(tmp_path / "a.json", statuses, pass_at_k=stated)).numbers[0].verdict == "differs"
    )


def test_pass_at_k_is_the_unbiased_estimate(tmp_path):
    results = read(evalplus_file(tmp_path / "a.json", {"Mbpp/2": [BOTH] + [BASE] * 19}))
    recomputed = {name: number.recomputed for name, number in by_name(results).items()}
    assert recomputed == pytest.approx(
        {"plus/pass@1": 0.05, "plus/pass@10": 0.5, "base/pass@1": 1, "base/pass@10": 1}
    )
    assert results.is_subset


def test_a_number_of_more_tasks_than_are_there_is_declared(tmp_path):
    path = evalplus_file(
        tmp_path / "a.json", {"HumanEval/0": [("pass", None)]}, pass_at_k={"base": {"pass@1": 0.6}}
    )
    assert [(number.name, number.reason) for number in read(path).numbers] == [("base/pass@1", "no-ids")]


def test_the_shape_of_2023(tmp_path):
    tasks = {
        "HumanEval/0": {"nfiles": 2, "base": [["success", []], ["failed", []]], "plus": [["success", []]] * 2}
    }
    results = read(write(tmp_path / "a.json", {"date": "2023-05-06 07:08", "eval": tasks, "hash": "0"}))
    assert scores(results, "plus") == {"HumanEval/0": 0.5}
