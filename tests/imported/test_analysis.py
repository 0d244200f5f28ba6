"""What the commands that show or follow scores say of imported runs."""

import json

import pytest

from tests.cli import benchseal
from tests.imported.files import inspect_log, write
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
