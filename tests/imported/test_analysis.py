"""What the commands that show or follow scores say of imported runs."""

import json

import pytest

from tests.cli import benchseal
from tests.imported.files import harbor_job, inspect_log, swe_bench_run, write
from tests.runs import shared_run


def imported(folder, values, other_questions=()):
    log = inspect_log(values, values.count("C") / len(values))
    for sample in log["samples"]:
        if sample["id"] in other_questions:
            sample["input"] += " Or not?"
    benchseal("import", write(folder / "quiz.json", log), "--out", folder / "run")
    return folder / "run"


def suites(*runs):
    found = json.loads(benchseal("history", *runs, "--json").stdout)["suites"]
    return [(one["passed"], [(flip["task"], flip["round"]) for flip in one["flips"]]) for one in found]


def test_history_pairs_samples_by_id_and_content(tmp_path):
    first, later = imported(tmp_path / "a", "CCI"), imported(tmp_path / "b", "CCC")
    other, other_later = (imported(tmp_path / values, values, (1, 2, 3)) for values in ("III", "CII"))
    assert suites(first, other, later, other_later) == [
        ([2, None, 3, None], [("quiz/3", 3)]),
        ([None, 0, None, 1], [("quiz/1", 4)]),
    ]
    one_changed = imported(tmp_path / "c", "IIC", (1,))
    assert suites(first, later, one_changed) == [([2, 3, None], [("quiz/3", 2), ("quiz/2", 3)])]


@pytest.mark.parametrize(("command", "times"), [("verify", 1), ("show", 1), ("history", 1), ("compare", 2)])
def test_nothing_points_to_a_check_of_authorship_that_cannot_be_made(command, times):
    said = benchseal(
        command, *[shared_run("imported")] * times, expect=3 if command == "verify" else 0
    ).stdout
    assert "benchseal authorship" not in said
    assert "imported files" in said


def table(folder, name, *options, questions=False):
    rows = "".join(f"{n},{n % 2},{f'Question {n}?' if questions else ''}\n" for n in range(6))
    benchseal(
        "import", write(folder / f"{name}.csv", f"id,correct,input\n{rows}"), "--out", folder / name, *options
    )
    return folder / name


def ranked(*runs):
    ranking = json.loads(benchseal("rank", *runs, "--json").stdout)
    return [[len(row["runs"]) for row in table["rows"]] for table in ranking["tables"]], ranking["same_ids"]


def test_tables_that_share_only_their_ids_are_one_benchmark_only_by_name(tmp_path):
    gsm8k, mmlu = (table(tmp_path, name, "--model", "small") for name in ("gsm8k", "mmlu"))
    assert ranked(gsm8k, mmlu) == ([[1], [1]], [["gsm8k", "mmlu"]])
    assert "--task" in benchseal("compare", gsm8k, mmlu, "--fail-on-regression", expect=2).stdout
    again = table(tmp_path, "again", "--model", "small", "--task", "gsm8k")
    assert ranked(gsm8k, again) == ([[2]], [])


def test_the_same_questions_are_one_benchmark_whatever_the_files_are_called(tmp_path):
    one, other = (table(tmp_path, name, "--model", name, questions=True) for name in ("small", "large"))
    assert ranked(one, other) == ([[1, 1]], [])
    assert ranked(one, table(tmp_path, "bare"))[1] == [["bare", "small"]]


def test_runs_that_name_no_model_are_no_repeats(tmp_path):
    assert ranked(*(table(tmp_path, name, "--task", "gsm8k") for name in "ab")) == ([[1, 1]], [])


def test_instances_that_were_never_tried_are_no_regression(tmp_path):
    ids = [f"a__a-{n}" for n in range(12)]
    whole = swe_bench_run(tmp_path / "whole", dict.fromkeys(ids, ()))
    part = swe_bench_run(
        tmp_path / "part", dict.fromkeys(ids[:2], ()), total_instances=14, incomplete_ids=ids[2:]
    )
    benchseal("import", whole, "--out", tmp_path / "before")
    assert (
        json.loads(benchseal("import", part, "--out", tmp_path / "after", "--json").stdout)["claim"]
        == "smoke"
    )
    benchseal("compare", tmp_path / "before", tmp_path / "after", "--fail-on-regression", expect=2)
    assert ranked(tmp_path / "before", tmp_path / "after")[0] == [[1], [1]]


def test_harbors_cost_and_time_reach_the_leaderboard(tmp_path):
    job = harbor_job(tmp_path / "job", {"chess": [1], "dna": [None]}, {"metrics": [{"mean": 0.5}]})
    benchseal("import", job, "--out", tmp_path / "run")
    [row] = json.loads(benchseal("rank", tmp_path / "run", "--json").stdout)["tables"][0]["rows"]
    assert (row["cost_microusd"], row["time_ms"], row["scores"][0]["unanswered"]) == (
        500_000,
        120_000,
        {"error": 1},
    )
