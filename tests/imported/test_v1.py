"""An `imported-v1` bundle verifies as it was signed, and is shown by today's rules."""

import json

import pytest

import benchseal as api
from tests.cli import benchseal
from tests.forgery import PUBLIC, edit_json, sign
from tests.goldens import stored_runs, write_files


def released(tmp_path, name):
    return write_files(tmp_path / "run", stored_runs()[f"v2-imported/{name}"])


def verified(run):
    return api.verify(sign(run, run.with_suffix(".zip")), keys=PUBLIC)


@pytest.mark.parametrize(
    "name", ["error", "labels", "own-key", "threshold", "lm-eval-groups", "aider", "swe-bench", "table"]
)
def test_the_reader_is_told_that_a_difference_is_cleared(tmp_path, name):
    runner = verified(released(tmp_path, name)).runners["imported"]
    accused = [number["name"] for number in runner.summary["numbers"] if number["verdict"] == "differs"]
    assert (runner.protocol, runner.meaning.differs) == ("imported-v1", "")
    assert accused[0] in runner.meaning.checked


def test_a_difference_that_todays_rules_find_too_stands(tmp_path):
    meaning = verified(released(tmp_path, "newer")).runners["imported"].meaning
    assert "quiz/match/accuracy" in meaning.differs
    assert "quiz/match/accuracy" not in meaning.checked


def test_labels_that_were_counted_as_zeros_are_not_ranked(tmp_path):
    ranking = json.loads(benchseal("rank", released(tmp_path, "labels"), "--json", expect=2).stdout or "{}")
    assert not ranking.get("tables")


def test_todays_verdict_cannot_be_written_into_an_old_summary(tmp_path):
    run = released(tmp_path, "error")
    edit_json(run / "imported/summary.json", lambda summary: summary["numbers"][0].update(verdict="equal"))
    assert {problem.code for problem in verified(run).problems} == {"recomputed"}
