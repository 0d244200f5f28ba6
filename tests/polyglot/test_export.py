import csv
import io
import shutil

import pytest
import yaml

from benchseal.format.run_folder import unit_folder
from tests.cli import benchseal
from tests.forgery import OTHER_PUBLIC, PUBLIC, edit_json, rederive, sign
from tests.runs import copied_run, shared_run


@pytest.fixture
def run(tmp_path):
    return copied_run("polyglot", tmp_path / "run")


def test_csv_has_a_row_for_each_task_and_a_name_stays_text(run, tmp_path):
    edit_json(run / "polyglot/plan.json", lambda plan: plan["spec"]["model"].update(name="=1+1"))
    rederive(run)
    bundle, table = sign(run, tmp_path / "run.zip"), tmp_path / "new/tasks.csv"
    benchseal("export", bundle, "--key", PUBLIC, "-o", table)
    rows = list(csv.DictReader(io.StringIO(table.read_text())))
    assert [[row[name] for name in ("task", "audited_pass", "cause", "model", "claim")] for row in rows] == [
        ["python/bus-fare", "false", "wrong-answer", "'=1+1", "smoke"],
        ["python/shelf-label", "true", "", "'=1+1", "smoke"],
    ]
    assert benchseal("export", bundle).stdout == table.read_text()
    assert "never overwritten" in benchseal("export", bundle, "-o", table, expect=2).stderr
    assert "another signer" in benchseal("export", bundle, "--key", OTHER_PUBLIC, expect=1).stderr


def test_the_leaderboard_row_has_upstreams_fields_and_our_claim():
    (row,) = yaml.safe_load(benchseal("export", shared_run("polyglot"), "--format", "leaderboard").stdout)
    expected = {"test_cases": 2, "pass_rate_1": 50.0, "pass_num_2": 1, "percent_cases_well_formed": 100.0}
    expected |= {"prompt_tokens": 300, "completion_tokens": 30, "versions": "0.86.2", "total_cost": None}
    assert {name: row[name] for name in expected} == expected
    assert (row["benchseal"]["claim"], row["benchseal"]["test_double"]) == ("smoke", True)


def test_an_unfinished_run_is_exported_with_a_warning(run):
    shutil.rmtree(run / unit_folder("polyglot", "python/shelf-label"))
    (run / "polyglot/summary.json").unlink()
    journal = run / "polyglot/journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-1]))
    assert "stopped after 1 of 2" in benchseal("export", run).stderr


def test_what_cannot_be_exported_is_refused(run):
    said = benchseal("export", run, "--format", "parquet", "-o", "x", expect=2).stderr
    assert "no results for --format parquet" in said
    assert "is not sealed" in benchseal("export", run, "--key", PUBLIC, expect=2).stderr
    edit_json(run / "polyglot/summary.json", lambda summary: summary.update(final_pass=2))
    assert "final_pass is 2" in benchseal("export", run, expect=1).stderr
