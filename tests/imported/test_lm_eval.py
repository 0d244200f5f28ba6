import json
import shutil

import pytest

from benchseal.errors import BadEvidence, CannotProceed
from tests.imported.files import by_name, read, said, scores, transcripts, verdicts, write


@pytest.fixture
def folder(lm_eval_logs, tmp_path):
    [source] = (lm_eval_logs / "all").iterdir()
    return shutil.copytree(source, tmp_path / "copy")


def edit_rows(folder, task, change):
    [path] = folder.glob(f"samples_{task}_*")
    rows = change([json.loads(line) for line in path.read_text().splitlines()])
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def edit_results(folder, change):
    [path] = folder.glob("results_*")
    results = json.loads(path.read_text())
    change(results)
    write(path, results)


def test_every_built_in_aggregation_is_equal_and_the_rest_declared(folder):
    results = read(folder)
    assert verdicts(results) == {"equal": 24, "declared": 8}
    declared = {n.name.split("/")[1].split(",")[0] for n in results.numbers if n.verdict == "declared"}
    assert declared == {"f1_stderr", "mcc_stderr", "perplexity_stderr", "brier_score", "bleu", "bleu_stderr"}


def test_groups_say_which_weighting_fits(folder):
    numbers = by_name(read(folder))
    assert numbers["group by_size/acc,none"].reason == "by-size"
    assert numbers["group by_task/acc,none"].reason == "by-task"


def test_each_filter_is_a_score_of_its_own(folder):
    [task] = [task for task in read(folder).tasks if task.name == "write"]
    assert task.scores == ("exact_match,whole", "exact_match,upper")
    assert [tuple(sample.scores.values()) for sample in task.samples[:3]] == [(1, 0), (0, 1), (0, 0)]


def test_the_choices_show_the_pick_that_was_scored(lm_eval_logs):
    right = scores(read(lm_eval_logs / "seed-1"), "acc")
    shown = transcripts(lm_eval_logs / "seed-1")
    assert (said(shown["3"]), shown["3"].target) == ([("user", "Question 3 of large?")], "yes")
    assert {
        id: any(choice.is_picked and choice.is_target for choice in shown[id].choices) for id in shown
    } == right


def test_functions_as_metrics_no_metric_list_and_unscored_documents_get_their_scores(lm_eval_logs, tmp_path):
    [source] = (lm_eval_logs / "own").iterdir()
    results = read(source)
    numbers = by_name(results)
    assert numbers.pop("own_rule/exact_match,none").verdict == "declared"
    assert {number.verdict for number in numbers.values()} == {"equal"}
    assert (numbers["partly/acc,none"].samples, numbers["coding/pass@1,none"].recomputed) == (8, 0.4)
    assert all(task.complete for task in results.tasks)
    assert not results.is_subset
    folder = shutil.copytree(source, tmp_path / "copy")
    for task, metric in (("coding", "pass@1"), ("unlisted", "exact_match"), ("partly", "acc")):
        edit_rows(folder, task, lambda rows, metric=metric: [rows[0] | {metric: 0.0}, *rows[1:]])
        assert by_name(read(folder))[f"{task}/{metric},none"].verdict == "differs"


def test_a_guessed_mean_counts_only_if_it_fits(folder):
    edit_results(folder, lambda file: file["configs"].update(other={}))
    assert by_name(read(folder))["other/acc,none"].verdict == "equal"
    edit_results(folder, lambda file: file["results"]["other"].update({"acc,none": 45.0}))
    results = read(folder)
    assert by_name(results)["other/acc,none"].reason == "custom"
    assert [task.scores for task in results.tasks if task.name == "other"] == [()]


@pytest.mark.parametrize(("version", "verdict"), [("0.4.13", "differs"), ("0.4.9", "declared")])
def test_a_group_alone_differs_only_where_it_can_have_no_rule_of_its_own(folder, version, verdict):
    edit_results(folder, lambda file: file.update(lm_eval_version=version))
    edit_results(folder, lambda file: file["results"]["by_size"].update({"acc,none": 0.99}))
    assert by_name(read(folder))["group by_size/acc,none"].verdict == verdict


def test_a_nested_groups_error_may_be_pooled_over_its_subgroups(folder):
    def as_in_0_4_3(file):
        parts = [(27, file["results"]["by_size"]), (11, file["results"]["other"])]
        pooled = sum((size - 1) * size * stated["acc_stderr,none"] ** 2 for size, stated in parts)
        file["results"]["by_task"]["acc_stderr,none"] = (pooled / (38 - 2) / 38) ** 0.5
        del file["lm_eval_version"]

    edit_results(folder, as_in_0_4_3)
    assert by_name(read(folder))["group by_task/acc_stderr,none"].verdict == "equal"


def test_samples_files_of_june_2024_end_in_json(folder):
    whole = read(folder)
    for path in list(folder.glob("samples_*")):
        write(path.with_suffix(".json"), [json.loads(line) for line in path.read_text().splitlines()])
        path.unlink()
    assert read(folder) == read(next(folder.glob("results_*"))) == whole


def test_a_limit_is_complete(lm_eval_logs):
    results = read(lm_eval_logs / "limit")
    assert verdicts(results) == {"equal": 2}
    assert len(scores(results, "acc")) == 5


def test_an_edited_score_differs_in_its_task_and_its_groups(folder):
    edit_rows(folder, "large", lambda rows: [rows[0] | {"acc": 1 - rows[0]["acc"]}, *rows[1:]])
    differing = {n.name for n in read(folder).numbers if n.verdict == "differs" and "stderr" not in n.name}
    assert differing == {"large/acc,none", "group by_size/acc,none", "group by_task/acc,none"}


@pytest.mark.parametrize(
    ("task", "change", "reason"),
    [
        ("large", lambda rows: rows[:-1], "samples-missing"),
        ("large", lambda rows: [*rows[:-1], rows[0]], "samples-missing"),
        ("write", lambda rows: rows[:-1], "samples-missing"),
        ("large", lambda rows: [rows[0] | {"doc_hash": "0" * 64}, *rows[1:]], "other-samples"),
    ],
)
def test_missing_or_other_rows_are_incomplete(folder, task, change, reason):
    edit_rows(folder, task, change)
    found = {(n.verdict, n.reason) for n in read(folder).numbers if n.task == task}
    assert found == {("incomplete", reason)}


def test_rows_that_name_no_filter_follow_the_order_of_the_tasks_filters(folder):
    for task in ("large", "write"):
        edit_rows(folder, task, lambda rows: [{k: v for k, v in r.items() if k != "filter"} for r in rows])
    assert verdicts(read(folder)) == {"equal": 24, "declared": 8}
    edit_results(folder, lambda file: file["configs"]["write"].pop("filter_list"))
    numbers = by_name(read(folder))
    assert numbers["large/acc,none"].verdict == "equal"
    assert numbers["write/exact_match,whole"].reason == "unnamed-filter"


def test_an_aggregation_in_python_is_declared_and_never_run(folder):
    source = f"def mean(items):\n    open({str(folder / 'ran')!r}, 'w')"
    edit_results(folder, lambda file: file["configs"]["large"]["metric_list"][0].update(aggregation=source))
    assert by_name(read(folder))["large/acc,none"].reason == "custom"
    assert not (folder / "ran").exists()


def test_results_written_without_samples_are_declared(folder):
    for path in folder.glob("samples_*"):
        path.unlink()
    edit_results(folder, lambda file: file.update(task_hashes={}))
    assert set(verdicts(read(folder))) == {"declared"}


def test_runs_that_share_a_folder_are_joined_by_their_stamp(lm_eval_logs, tmp_path):
    for case in ("seed-1", "seed-2"):
        shutil.copytree(next((lm_eval_logs / case).iterdir()), tmp_path, dirs_exist_ok=True)
    first = min(tmp_path.glob("results_*"))
    renamed = first.rename(first.with_name(first.name.replace("results", "my-model")))
    assert read(renamed).tasks == read(lm_eval_logs / "seed-1").tasks
    with pytest.raises(BadEvidence, match="results of the task large"):
        read(tmp_path)
    renamed.unlink()
    with pytest.raises(BadEvidence, match="belongs to no task of a results file"):
        read(tmp_path)


def test_the_shape_of_version_0_3_is_named(tmp_path):
    old = {"results": {"arc": {"acc": 0.5}}, "versions": {"arc": 0}, "config": {}}
    with pytest.raises(CannotProceed, match="shape that this benchseal does not know"):
        read(write(tmp_path / "results.json", old))
