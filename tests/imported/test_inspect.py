import json
import zipfile

import pytest

from benchseal.errors import BadEvidence, CannotProceed
from tests.imported.files import (
    by_name,
    inspect_log,
    read,
    said,
    scores,
    transcripts,
    verdicts,
    write,
    write_eval,
)


class TestFreshLogs:
    def test_a_zstd_log_gives_each_samples_score_and_text(self, inspect_logs):
        [log] = (inspect_logs / "plain").iterdir()
        assert {entry.compress_type for entry in zipfile.ZipFile(log).infolist()} == {93}
        results = read(log)
        assert verdicts(results) == {"equal": 2}
        assert scores(results, "match") == {"1": 1, "2": 1, "3": 0, "4": 1, "5": 1, "6": 0}
        assert (results.model, results.version) == ("mockllm/model", "0.3.299")
        assert said(transcripts(log)["3"]) == [("user", "Question 3?"), ("assistant", "no")]

    def test_a_json_log_with_dict_scores_and_nan(self, inspect_logs):
        results = read(inspect_logs / "json")
        assert verdicts(results) == {"equal": 6}
        assert scores(results, "rubric.facts") == {"1": 1, "2": None, "3": 1, "4": 0, "5": 1, "6": 0}

    def test_every_built_in_reducer_and_metric_is_equal_and_the_rest_declared(self, inspect_logs):
        results = read(inspect_logs / "reducers")
        assert verdicts(results) == {"equal": 153, "declared": 27}
        declared = {n.name.rpartition("/")[2] for n in results.numbers if n.verdict == "declared"}
        assert declared == {"bootstrap_stderr", "best", "mean"}
        assert scores(results, "match")["1"] == pytest.approx(2 / 3)

    def test_epochs_without_a_reducer_count_one_by_one(self, inspect_logs):
        numbers = read(inspect_logs / "unreduced").numbers
        assert [(number.verdict, number.samples) for number in numbers] == [("equal", 18)] * 2

    def test_a_threshold_that_is_not_logged_leaves_the_number_declared(self, inspect_logs):
        number = by_name(read(inspect_logs / "threshold"))["quiz/graded,at_least_2/accuracy"]
        assert (number.verdict, number.reason) == ("declared", "threshold")

    def test_errors_leave_the_denominator(self, inspect_logs):
        results = read(inspect_logs / "errors")
        number = by_name(results)["quiz/match/accuracy"]
        assert (number.verdict, number.recomputed, number.samples) == ("equal", 0.75, 4)
        assert results.tasks[0].planned == 6
        assert "the tool broke" in transcripts(inspect_logs / "errors")["2"].error
        assert [sample.absence for sample in results.tasks[0].samples[:3]] == [None, "error", "error"]

    def test_a_cancelled_runs_headline_is_incomplete(self, inspect_logs):
        number = by_name(read(inspect_logs / "cancelled"))["quiz/match/accuracy"]
        assert number.stated == number.recomputed
        assert number.verdict == "incomplete"

    def test_a_failed_run_states_nothing(self, inspect_logs):
        results = read(inspect_logs / "failed")
        assert verdicts(results) == {"unstated": 1}
        assert not results.tasks[0].complete

    def test_a_log_without_samples_is_declared(self, inspect_logs):
        assert verdicts(read(inspect_logs / "no-samples")) == {"declared": 2}

    def test_an_edited_score_differs(self, inspect_logs):
        number = by_name(read(inspect_logs / "edited"))["quiz/match/accuracy"]
        assert (number.stated, number.recomputed) == pytest.approx((4 / 6, 5 / 6))
        assert (number.verdict, number.reason) == ("differs", "edited")


class TestOldestAndNewest:
    def test_no_honest_log_differs(self, any_inspect_logs):
        cases = {folder.name: verdicts(read(folder)) for folder in any_inspect_logs.iterdir()}
        assert len(cases) == 11
        assert {verdict for counts in cases.values() for verdict in counts} == {"equal", "declared"}
        assert all(set(cases[name]) == {"equal"} for name in ("spread", "errors", "null"))

    def test_each_differs_with_one_score_edited(self, any_inspect_logs, tmp_path):
        # A reducer that gives labels their values does so for every scorer, so no rule is known in that log.
        for path in set(any_inspect_logs.glob("*/*quiz*.json")) - set(any_inspect_logs.glob("labels/*")):
            log = json.loads(path.read_bytes())
            for sample in log["samples"]:
                if sample["id"] == 5:
                    sample["scores"]["match"]["value"] = "I"
            assert "differs" in verdicts(read(write(tmp_path / "edited.json", log))), path

    def test_labels_and_thresholds_of_unknown_value_make_no_score(self, any_inspect_logs):
        assert read(any_inspect_logs / "labels").tasks[0].scores == ()
        assert read(any_inspect_logs / "threshold").tasks[0].scores == ("match,at_least_2",)


def versioned(version, values, stated, **score):
    log = inspect_log(values, stated)
    log["eval"]["packages"] = {"inspect_ai": version}
    log["results"]["scores"][0].update(score)
    return log


@pytest.mark.parametrize(
    ("version", "stated", "counted", "verdict"),
    [
        ("0.3.200", 1.0, 3, "equal"),
        ("0.3.248.dev3+g0", 1.0, 3, "equal"),
        ("0.3.248", 0.75, 4, "equal"),
        ("0.3.248", 1.0, 3, "differs"),
        # Scored again by a later version, or edited?
        ("0.3.200", 0.75, 4, "equal"),
        ("0.3.200", 0.75, 3, "differs"),
    ],
)
def test_a_scored_sample_with_an_error_counts_as_in_its_version(tmp_path, version, stated, counted, verdict):
    log = versioned(version, "ICCC", stated, scored_samples=counted)
    log["samples"][0]["error"] = {"message": "The judge timed out."}
    assert verdicts(read(write(tmp_path / "a.json", log))) == {verdict: 1}


@pytest.mark.parametrize(
    ("version", "score", "outcome"),
    [
        ("0.3.50", {}, ("differs", None)),
        ("0.3.50", {"name": "mine", "scorer": "mine"}, ("declared", "older-harness")),
        ("0.4.0", {}, ("differs", "newer-harness")),
        ("0.4.0", {"reducer": "median"}, ("declared", "newer-harness")),
    ],
)
def test_outside_the_known_versions_only_a_plain_number_can_differ(tmp_path, version, score, outcome):
    log = versioned(version, "CI", 0.9, **score)
    for sample in log["samples"]:
        sample["scores"] = {score.get("name", "match"): sample["scores"]["match"]}
    [number] = read(write(tmp_path / "a.json", log)).numbers
    assert (number.verdict, number.reason, number.recomputed) == (*outcome, 0.5)


@pytest.mark.parametrize(("stated", "verdict"), [(33.3333, "equal"), (50, "declared")])
def test_vitals_lists_positions_and_states_a_percentage(tmp_path, stated, verdict):
    log = versioned("0.3.63", "CII", stated)
    log["results"]["scores"][0]["metrics"]["accuracy"]["params"] = {"1": "numeric_scores"}
    log["eval"]["dataset"] = {"sample_ids": [1, 2, 3]}
    for sample, name in zip(log["samples"], ("oak", "elm", "ash"), strict=True):
        sample["id"] = name
    results = read(write(tmp_path / "a.json", log))
    assert verdicts(results) == {verdict: 1}
    assert results.tasks[0].complete
    assert scores(results, "match") == {"oak": 1, "elm": 0, "ash": 0}


def test_the_last_entry_of_a_name_counts(tmp_path):
    log = inspect_log("CI", 1.0)
    path = write_eval(tmp_path / "a.eval", log)
    again = log["samples"][1] | {"scores": {"match": {"value": "C"}}}
    with pytest.warns(UserWarning, match="Duplicate"), zipfile.ZipFile(path, "a") as packed:
        packed.writestr("samples/2_epoch_1.json", json.dumps(again))
    assert verdicts(read(path)) == {"equal": 1}


def test_a_killed_run_is_read_from_its_journal(tmp_path):
    log = inspect_log("CI", 0.5)
    log["eval"]["dataset"] = {"samples": 9}
    with zipfile.ZipFile(tmp_path / "a.eval", "w") as packed:
        packed.writestr("_journal/start.json", json.dumps({"version": 2, "eval": log["eval"]}))
        packed.writestr("samples/1_epoch_1.json", json.dumps(log["samples"][0]))
    [task] = read(tmp_path / "a.eval").tasks
    assert (len(task.samples), task.planned, task.complete) == (1, 9, False)


def test_the_order_of_a_json_logs_fields_does_not_matter(tmp_path):
    log = inspect_log("CPI", 0.5)
    backwards = write(tmp_path / "b" / "log.json", dict(reversed(log.items())))
    forwards = write(tmp_path / "a" / "log.json", log)
    assert read(backwards) == read(forwards)
    assert transcripts(backwards) == transcripts(forwards)


def test_a_metric_of_the_users_own_called_accuracy_is_declared(tmp_path):
    log = inspect_log("AB", 0.9)
    log["eval"]["scorers"] = [{"name": "match", "metrics": [{"name": "accuracy", "options": {}}]}]
    results = read(write(tmp_path / "log.json", log))
    assert verdicts(results) == {"declared": 1}
    assert results.tasks[0].scores == ()


def test_samples_broken_off_by_a_cancel_do_not_count_as_present(tmp_path):
    log = inspect_log("CC", 1.0) | {"status": "cancelled"}
    log["samples"][1] |= {"scores": {}, "error": {"message": "CancelledError()"}}
    assert verdicts(read(write(tmp_path / "log.json", log))) == {"incomplete": 1}


def test_a_sample_swapped_for_another_is_incomplete(tmp_path):
    log = inspect_log("CC", 1.0)
    log["eval"]["dataset"] = {"sample_ids": [1, 3]}
    assert read(write(tmp_path / "log.json", log)).numbers[0].reason == "other-samples"


def test_content_ignores_message_ids_but_not_the_question(tmp_path):
    def content(id, question):
        log = inspect_log("C", 1.0)
        log["samples"][0]["input"] = [{"id": id, "role": "user", "content": question}]
        return read(write(tmp_path / "log.json", log)).tasks[0].samples[0].content

    assert content("a", "Why?") == content("b", "Why?") != content("a", "How?")


def test_unknown_shapes_are_named(tmp_path):
    with pytest.raises(CannotProceed, match="log version 3"):
        read(write(tmp_path / "new.json", inspect_log("C", 1.0) | {"version": 3}))
    path = write_eval(tmp_path / "chunked.eval", inspect_log("C", 1.0))
    with zipfile.ZipFile(path, "a") as packed:
        packed.writestr("samples/2_epoch_1/sample.json", "{}")
    with pytest.raises(CannotProceed, match="chunked layout"):
        read(path)
    log = inspect_log("C", 1.0)
    log["samples"][0]["scores"] = [1]
    with pytest.raises(CannotProceed, match=r"sample 1 has a shape .* `\$.scores`"):
        read(write(tmp_path / "odd.json", log))


def test_a_folder_is_one_models_tasks_each_once(tmp_path):
    write(tmp_path / "a.json", inspect_log("C", 1.0, task="one"))
    write(tmp_path / "b.json", inspect_log("I", 0.0, task="two"))
    write(tmp_path / "logs.json", {"a.json": {}})
    assert [task.name for task in read(tmp_path).tasks] == ["one", "two"]
    write(tmp_path / "c.json", inspect_log("I", 0.0, task="two"))
    with pytest.raises(BadEvidence, match=r"b\.json and c\.json hold results of the task two"):
        read(tmp_path)
    write(tmp_path / "c.json", inspect_log("I", 0.0, task="three", model="other"))
    with pytest.raises(BadEvidence, match=r"c\.json is of other"):
        read(tmp_path)
