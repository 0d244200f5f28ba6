"""Logs that others published, against values that were worked out apart from benchseal."""

import json

import pytest

from tests.imported.files import by_name, read


def listed_name(number, folder):
    """The list names an Inspect number SCORER/SCORE/REDUCER/METRIC."""
    if folder.startswith("lm-eval"):
        return number.name
    *_, score, metric = number.name.split("/")
    return f"{score}/{score}/-/{metric}"


def test_every_public_set_gives_its_listed_values(data_folder):
    expected = json.loads((data_folder / "logs" / "expected.json").read_text())
    assert len(expected) >= 21
    for folder, facts in expected.items():
        results = read(data_folder / "logs" / folder)
        found = {listed_name(number, folder): number for number in results.numbers}
        for listed in facts["numbers"]:
            number = found.pop(listed["name"])
            assert (number.stated, number.verdict) == (listed["headline"], listed["verdict"]), folder
            assert number.recomputed == pytest.approx(listed["recomputed"]), folder
            assert number.samples == listed.get("n", number.samples), folder
        assert all(name.startswith("group ") and "_stderr," in name for name in found), folder


def test_a_cut_down_set_that_matches_by_luck_is_incomplete(data_folder):
    number = by_name(read(data_folder / "logs/lm-eval/olot-gsm8k"))["gsm8k/exact_match,strict-match"]
    assert (number.stated, number.recomputed, number.verdict) == (0, 0, "incomplete")


def test_both_containers_of_one_log_give_the_same_samples(data_folder):
    one, other = (read(data_folder / f"logs/inspect/aisi-formats-{kind}") for kind in ("eval", "json"))
    assert one.tasks == other.tasks
    assert one.tasks[0].samples
