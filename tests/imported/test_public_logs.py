"""Logs that others published, against values that were worked out apart from benchseal."""

import json

import pytest

from tests.imported.files import by_name, read, scores


def listed_name(number, folder):
    """The list names an Inspect number SCORER/SCORE/REDUCER/METRIC."""
    if not folder.startswith("inspect"):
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


def more_sets(data_folder, *kinds):
    expected = json.loads((data_folder / "more-logs" / "expected.json").read_text())
    sets = {folder: facts["numbers"] for folder, facts in expected.items() if folder.startswith(kinds)}
    assert sets
    for folder, numbers in sets.items():
        results = read(data_folder / "more-logs" / folder, id="question" if "no-id" in folder else None)
        yield folder, numbers, results


def total(results, score):
    return sum(value or 0 for value in scores(results, score).values())


def test_more_sets_give_their_listed_numbers(data_folder):
    for folder, listed, results in more_sets(data_folder, "aider", "inspect", "lm-eval", "swe-bench/run"):
        numbers = by_name(results) | {listed_name(number, folder): number for number in results.numbers}
        if isinstance(listed, list):
            for facts in (facts for facts in listed if facts["headline"] is not None):
                number = numbers[facts["name"]]
                assert (number.stated, number.verdict) == (facts["headline"], facts["verdict"]), folder
                assert number.recomputed == pytest.approx(facts["recomputed"]), folder
            continue
        for name, facts in listed.items():
            [number] = [number for number in results.numbers if f"/{number.name}".endswith(f"/{name}")]
            assert (number.stated, number.samples) == (facts["stated"], facts.get("samples")), folder
            if number.samples:
                assert (number.recomputed, number.verdict) == (pytest.approx(facts["right"]), "equal"), folder
            else:
                assert number.verdict == "declared"


def test_public_harbor_jobs(data_folder):
    for _, facts, results in more_sets(data_folder, "harbor"):
        [task], mean = results.tasks, results.numbers[0]
        assert (task.planned, len(task.samples), task.complete) == (
            facts["planned"],
            facts["trials"],
            facts["finished"],
        )
        assert sum(sample.absence is None for sample in task.samples) == facts["with_reward"]
        assert (total(results, "reward"), mean.recomputed) == (facts["sum"], facts["right_mean"])
        assert mean.verdict == ("equal" if facts["finished"] else "incomplete")


def test_public_counts_of_evalplus_swe_bench_and_tables(data_folder):
    for _, facts, results in more_sets(data_folder, "evalplus", "table"):
        assert len(results.tasks[0].samples) == facts.get("tasks", facts.get("rows"))
        assert results.tasks[0].scores
        assert all(total(results, score) == facts[score] for score in results.tasks[0].scores)
    for _, facts, results in more_sets(data_folder, "swe-bench/course"):
        assert (total(results, "resolved"), results.tasks[0].planned) == (
            facts["right_resolved"],
            facts["total"],
        )
        assert results.is_subset == (facts["submitted"] < facts["total"])


def test_a_cut_down_set_that_matches_by_luck_is_incomplete(data_folder):
    number = by_name(read(data_folder / "logs/lm-eval/olot-gsm8k"))["gsm8k/exact_match,strict-match"]
    assert (number.stated, number.recomputed, number.verdict) == (0, 0, "incomplete")


def test_both_containers_of_one_log_give_the_same_samples(data_folder):
    one, other = (read(data_folder / f"logs/inspect/aisi-formats-{kind}") for kind in ("eval", "json"))
    assert one.tasks == other.tasks
    assert one.tasks[0].samples
