import shutil

import pytest

from benchseal.errors import BadEvidence, CannotProceed
from tests.imported.files import (
    aider_folder,
    by_name,
    opened,
    read,
    said,
    scores,
    swe_bench_run,
    transcripts,
    verdicts,
    write,
)

OUTCOMES = {"go/bob": [True], "go/say": [False, True], "rust/bob": [False, False], "rust/say": None}
PRINTED = """──── run ────
- dirname: 2025-01-02-03-04-05--run
  test_cases: {cases}
  pass_rate_1: 25.0
  pass_rate_2: {rate}
  pass_num_2: 2
  total_tests: 225
  date: 2025-01-02
  total_cost: 0.7500
"""


class TestAider:
    def test_a_folder_alone_states_nothing_and_a_crash_is_a_failure(self, tmp_path):
        results = read(aider_folder(tmp_path, OUTCOMES))
        assert set(verdicts(results)) == {"unstated"}
        assert by_name(results)["pass_rate_2"].recomputed == 50
        assert scores(results, "passed") == {"go/bob": 1, "go/say": 1, "rust/bob": 0, "rust/say": 0}
        assert scores(results, "passed_in_1")["go/say"] == 0
        assert said(transcripts(tmp_path)["go/say"]) == [("user", "Solve say")]
        assert not any(name.endswith(".py") for name in opened(tmp_path)[1].names)

    @pytest.mark.parametrize(
        ("cases", "rate", "verdict"),
        [
            (2, "100.0", "declared"),
            (4, "50.0", "equal"),
            (4, "50.1", "differs"),
            (4, "0.9", "differs"),
            (5, "50.0", "incomplete"),
        ],
    )
    def test_printed_statistics_are_checked(self, tmp_path, cases, rate, verdict):
        earlier = PRINTED.format(cases=1, rate="100.0")
        write(tmp_path / "results.txt", earlier + PRINTED.format(cases=cases, rate=rate))
        results = read(aider_folder(tmp_path, OUTCOMES))
        assert by_name(results)["pass_rate_2"].verdict == verdict
        assert results.tasks[0].planned == 225

    @pytest.mark.parametrize("content", ["", "{}", '{"tests_outcomes": [tr'])
    def test_an_empty_record_is_skipped_as_aider_skips_it(self, tmp_path, content):
        write(aider_folder(tmp_path, OUTCOMES) / "rust/exercises/practice/say/.aider.results.json", content)
        write(tmp_path / "results.txt", PRINTED.format(cases=3, rate="66.7"))
        assert by_name(read(tmp_path))["pass_rate_2"].verdict == "equal"

    def test_pasted_statistics_are_checked_and_utf_16_ones_refused(self, tmp_path):
        pasted = PRINTED.format(cases=4, rate="87.5").replace("─\n", "─")
        write(aider_folder(tmp_path, OUTCOMES) / "stats.txt", pasted)
        assert by_name(read(tmp_path))["pass_rate_2"].verdict == "differs"
        write(tmp_path / "stats.txt", pasted.encode("utf-16"))
        with pytest.raises(BadEvidence, match=r"stats\.txt is not UTF-8"):
            read(tmp_path)

    def test_a_leaderboard_row_is_declared(self, tmp_path):
        row = PRINTED.format(cases=225, rate="50.0")
        assert verdicts(read(write(tmp_path / "row.yml", row))) == {"declared": 5}
        with pytest.raises(BadEvidence, match="several runs"):
            read(write(tmp_path / "rows.yml", row + row.replace("--run", "--other")))

    def test_two_runs_in_one_folder_are_refused(self, tmp_path):
        aider_folder(tmp_path / "one", OUTCOMES)
        aider_folder(tmp_path / "two", OUTCOMES)
        with pytest.raises(CannotProceed, match="two evaluations"):
            read(tmp_path)


FAILURES = {"a__a-1": [], "a__a-2": ["test_b"], "a__a-3": []}


class TestSweBench:
    def test_a_summary_finds_its_reports_and_the_rate_divides_by_all_instances(self, tmp_path):
        summary = swe_bench_run(tmp_path, FAILURES)
        results = read(summary)
        assert by_name(results)["resolved_instances"].verdict == "equal"
        assert by_name(results)["resolved_rate"].recomputed == 2 / 5
        assert scores(results, "resolved") == {"a__a-1": 1, "a__a-2": 0, "a__a-3": 1, "empty": 0, "error": 0}
        assert results.model == "org/model-3.5"
        assert results == read(tmp_path)
        assert transcripts(summary)["empty"].error == "The patch was empty."
        assert transcripts(summary)["a__a-2"].grades[1].explanation == "0 passed, 1 failed\ntest_b"

    def test_an_instance_that_was_never_tried_has_no_score_and_makes_a_subset(self, tmp_path):
        results = read(swe_bench_run(tmp_path, FAILURES, total_instances=6, incomplete_ids=["later"]))
        assert results.is_subset
        assert (scores(results, "resolved")["later"], by_name(results)["resolved_rate"].recomputed) == (
            None,
            2 / 6,
        )

    def test_a_broken_report_is_completed_and_an_error(self, tmp_path):
        counts = {"completed_instances": 3, "unresolved_instances": 0, "error_ids": ["error", "a__a-2"]}
        summary = swe_bench_run(tmp_path, FAILURES, **counts)
        write(next(tmp_path.rglob("a__a-2/report.json")), "")
        assert verdicts(read(summary))["equal"] == 3

    def test_a_summary_without_ids_may_be_of_other_reports(self, tmp_path):
        summary = swe_bench_run(
            tmp_path, FAILURES, completed_ids=[], completed_instances=4, resolved_instances=3
        )
        assert read(summary).numbers[0].reason == "no-ids"

    def test_a_stale_count_differs(self, tmp_path):
        number = read(swe_bench_run(tmp_path, FAILURES, resolved_instances=1)).numbers[0]
        assert (number.stated, number.recomputed, number.verdict) == (1, 2, "differs")

    def test_the_tests_decide_and_not_the_reports_flag(self, tmp_path):
        summary = swe_bench_run(tmp_path, FAILURES)
        write(next(tmp_path.rglob("a__a-1/report.json")), {"a__a-1": {"resolved": True}})
        numbers = by_name(read(summary))
        assert (
            numbers["resolved_instances"].verdict == numbers["reports_marked_resolved"].verdict == "differs"
        )

    def test_a_missing_report_is_incomplete_and_none_at_all_declared(self, tmp_path):
        summary = swe_bench_run(tmp_path, FAILURES)
        next(tmp_path.rglob("a__a-2/report.json")).unlink()
        assert read(summary).numbers[0].verdict == "incomplete"
        shutil.rmtree(tmp_path / "logs")
        assert set(verdicts(read(summary))) == {"declared"}

    def test_id_lists_are_declared(self, tmp_path):
        lists = {"no_generation": ["c"], "no_logs": [], "resolved": ["a", "b"]}
        [number] = read(write(tmp_path / "results.json", lists)).numbers
        assert (number.stated, number.verdict) == (2, "declared")

    def test_a_newer_schema_is_named(self, tmp_path):
        with pytest.raises(CannotProceed, match="schema version 3"):
            read(swe_bench_run(tmp_path, FAILURES, schema_version=3))
