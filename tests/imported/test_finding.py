"""What a file is taken for, and what is said of the others."""

import json

import pytest

from benchseal.errors import CannotProceed, NeedsUpgrade
from tests.cli import benchseal
from tests.imported.files import aider_folder, inspect_log, read, write


@pytest.mark.parametrize(
    "content",
    [
        {"eval": {"accuracy": 0.5}},
        {"config_general": {}, "results": {"all": {"acc": 0.5}}, "versions": {}, "config_tasks": {}},
        {"accuracy": 0.5},
    ],
)
def test_a_file_of_no_known_format_is_called_that(tmp_path, content):
    with pytest.raises(CannotProceed, match="in no format that benchseal knows") as refusal:
        read(write(tmp_path / "results.json", content))
    assert not isinstance(refusal.value, NeedsUpgrade)


def test_what_may_state_a_number_and_is_not_read_is_named(tmp_path):
    folder = aider_folder(tmp_path / "bench", {"go/bob": [True]})
    write(folder / "go/exercises/practice/bob/package.json", {"name": "bob"})
    write(folder / "summary.csv", "id,score\na,1\n")
    write(folder / "metrics.json", '{"accuracy": 0.')
    done = json.loads(benchseal("import", folder, "--out", tmp_path / "run", "--json").stdout)
    assert done["not_read"] == [str(folder / "metrics.json"), str(folder / "summary.csv")]
    assert "summary.csv" in benchseal("import", folder, "--out", tmp_path / "again").stdout


def test_statistics_that_a_log_merely_quotes_are_not_aiders(tmp_path):
    log = inspect_log("CI", 0.5)
    log["samples"][0]["input"] = "Explain this:\n- dirname: run\n  test_cases: 225"
    assert read(write(tmp_path / "log.json", log)).tasks[0].name == "quiz"


def test_a_stray_file_that_another_format_shows_hides_no_log(tmp_path):
    write(tmp_path / "logs/patch.diff", "diff")
    write(tmp_path / "logs/log.json", inspect_log("CI", 0.5))
    assert read(tmp_path).tasks[0].name == "quiz"
