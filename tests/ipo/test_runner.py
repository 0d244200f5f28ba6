import json
import shutil
from itertools import cycle

import pyarrow.parquet
import pytest

from benchseal.format.files import FolderFiles
from benchseal.format.run_folder import unit_folder
from benchseal.verifier.summaries import recompute
from benchseal_runners.ipo.asking import program_in
from benchseal_runners.ipo.replay import replayer
from benchseal_runners.settings import Settings
from tests.cli import benchseal, sets
from tests.forgery import PUBLIC, edit_json, edit_result, rederive, sign
from tests.ipo.cases import DOUBLE, formed, mbpp_row, rows_of, summary_of, write_rows
from tests.ipo.small_run import small_run
from tests.model_double import Fault, ModelDouble
from tests.runs import copied_run, shared_run


def replayed(run):
    found = replayer(
        recompute(FolderFiles(run), sealed=False).runners["ipo"].evidence, Settings(sandbox="bubblewrap")
    )
    with found.open(found.units) as replay:
        return {unit: replay(unit)[0] for unit in found.units}


def problems_in(run):
    return [str(problem) for problem in recompute(FolderFiles(run), sealed=False).problems]


@pytest.fixture(scope="module")
def answered(tmp_path_factory):
    """Deduction, abduction and induction are answered rightly; then wrongly, wrongly and out of form."""
    rows = rows_of(shared_run("ipo"), "tasks.jsonl")
    right = {row["prompt"][0]["content"]: formed(row["extra_info"]["answer"]) for row in rows}
    retry = cycle([None, None, None, formed("-7"), formed("None"), "def f(): pass"])
    with ModelDouble(lambda body: next(retry) or right[body["messages"][0]["content"]]) as double:
        return small_run(tmp_path_factory.mktemp("answered") / "run", *double.settings)


def test_a_run_has_the_funnel_the_rows_and_the_logs():
    run = shared_run("ipo")
    summary, triples = summary_of(run), rows_of(run, "triples.jsonl")
    counts = [summary[name] for name in ("problems", "references_passed", "asserts", "triples", "valid")]
    assert (summary["claim"], counts) == ("smoke", [3, 3, 9, 33, 33])
    assert summary["tasks"] == {"deduction": 9, "abduction": 9, "induction": 9}
    assert [row["extraction_method"] for row in triples[:4]] == [*["test_case"] * 3, "synthetic"]
    log = (run / unit_folder("ipo", "Sample/1") / "log.jsonl").read_text().splitlines()
    assert [json.loads(line)["stage"] for line in log] == ["survey", "assert", "listed", "synthetic"]


def test_a_reference_that_passes_but_gives_no_triple_is_not_called_failed(tmp_path):
    rows = [
        mbpp_row(1, "def f(x):\n    return 1\n", ["assert f(object()) == 1"]),
        mbpp_row(2, tests=["assert f(1) == 3"]),
    ]
    chosen = sets(f"ipo.problems={write_rows(tmp_path / 'own.jsonl', rows)}", "sandbox=bubblewrap", "jobs=1")
    live = benchseal("run", "ipo", "--out", tmp_path / "run", *chosen).stderr
    assert "no triple | 1 of 1 passed" in live and "failed | 1 of 2 passed" in live
    listed = [line.split() for line in benchseal("show", tmp_path / "run").stdout.splitlines()]
    assert {words[0]: words[1] for words in listed if words[:1] in (["1"], ["2"])} == {
        "1": "no",
        "2": "failed",
    }


def test_the_files_are_the_same_at_other_jobs_in_another_sandbox(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    again = small_run(tmp_path / "run", "jobs=3", "sandbox=bubblewrap")
    for name in ("ipo/triples.jsonl", "ipo/tasks.jsonl"):
        assert (again / name).read_bytes() == (shared_run("ipo") / name).read_bytes()


def test_the_first_mbpp_example(data_folder, tmp_path):
    benchseal("run", "ipo", "--out", tmp_path, *sets("ipo.ids=Mbpp/2", "sandbox=bubblewrap"))
    first = rows_of(tmp_path, "triples.jsonl")[0]
    assert "def similar_elements" in first.pop("program")
    assert first == {
        "id": "Mbpp/2_triple_0",
        "input": "(3, 4, 5, 6), (5, 7, 4, 10)",
        "expected_output": "(4, 5)",
        "actual_output": "(4, 5)",
        "function_name": "similar_elements",
        "is_correct": True,
        "extraction_method": "test_case",
    }
    assert all(summary_of(tmp_path)["tasks"].values())
    assert (summary_of(tmp_path)["source"], summary_of(tmp_path)["claim"]) == ("mbpp", "smoke")


def test_own_problems_with_samples_and_a_bad_row(tmp_path):
    problems = write_rows(tmp_path / "my problems.jsonl", [mbpp_row(1), {}, mbpp_row(2)])
    rows = [
        {"task_id": 1, "solution": "def f(x): return x + x"},
        {"task_id": 2, "solution": "def f(x): return x + 1"},
    ]
    chosen = sets(
        f"ipo.problems={problems}", f"ipo.programs={write_rows(tmp_path / 's', rows)}", "sandbox=bubblewrap"
    )
    done = benchseal("run", "ipo", "--out", run := tmp_path / "run", *chosen)
    assert "my problems.jsonl:2: " in done.stderr
    summary = summary_of(run)
    assert [summary[name] for name in ("claim", "skipped_rows", "references_passed", "programs_passed")] == [
        "executed",
        1,
        2,
        1,
    ]
    induced = {
        row["extra_info"]["problem"]
        for row in rows_of(run, "tasks.jsonl")
        if row["data_source"] == "ipo/induction"
    }
    assert induced == {"1"}
    assert set(replayed(run).values()) == {"agreed"}


def test_the_model_writes_the_programs_and_a_refusal_loses_none(tmp_path):
    problems = write_rows(tmp_path / "p", [mbpp_row(1), mbpp_row(2)])
    with ModelDouble() as double:
        double.queue(f"Here:\n```python\n{DOUBLE}```\nDone.", Fault(402), "I cannot.")
        chosen = sets(
            f"ipo.problems={problems}",
            "ipo.programs=model",
            "ipo.answers=0",
            "sandbox=bubblewrap",
            *double.settings,
        )
        benchseal("run", "ipo", "--out", run := tmp_path / "run", *chosen, expect=2)
        benchseal("run", "ipo", "--out", run, "--resume", *chosen)
    asked = double.requests[0]["messages"][0]["content"]
    assert ("f(1) == 2" in asked, "f(4)" in asked, len(double.requests)) == (True, False, 3)
    summary = summary_of(run)
    assert (summary["claim"], summary["programs_passed"], summary["rejections"]) == (
        "smoke",
        1,
        {"syntax-error": 2},
    )


def test_a_problem_without_text_is_named_if_the_model_must_write_it(tmp_path):
    problems = write_rows(tmp_path / "p", [mbpp_row(1), {**mbpp_row(2), "text": None}])
    with ModelDouble() as double:
        chosen = sets(f"ipo.problems={problems}", "ipo.programs=model", *double.settings)
        assert "which have no `text`: 2\n" in benchseal("plan", "ipo", *chosen).stderr


@pytest.mark.parametrize(
    "reply",
    [
        DOUBLE,
        f"```python\n{DOUBLE}",
        f"```\npip\n```\n```py\n{DOUBLE}```",
        f"<think>```\ndef g\n```</think>\n```\n{DOUBLE}```",
    ],
)
def test_the_program_is_found_in_a_reply(reply):
    assert program_in(reply).strip() == DOUBLE.strip()


def test_accuracy_is_recorded_by_kind_with_the_transcripts(answered):
    assert summary_of(answered)["accuracy"] == {
        "deduction": {"asked": 2, "correct": 1, "malformed": 0},
        "abduction": {"asked": 2, "correct": 1, "malformed": 0},
        "induction": {"asked": 2, "correct": 1, "malformed": 1},
    }
    assert (
        "<answer>-7</answer>" in (answered / unit_folder("ipo", "answer:4") / "exchanges.jsonl").read_text()
    )
    assert list(replayed(answered).values()) == ["agreed"] * 9


def test_parquet_has_each_task_once_in_its_split(tmp_path):
    benchseal("export", shared_run("ipo"), "--format", "parquet", "-o", tmp_path)
    rows = []
    for path in tmp_path.glob("*/*.parquet"):
        rows += (table := pyarrow.parquet.read_table(path).to_pylist())
        assert {(row["extra_info"]["split"], row["data_source"]) for row in table} == {
            (path.parent.name, f"ipo/{path.stem}")
        }
    assert sorted(rows, key=lambda row: row["extra_info"]["index"]) == rows_of(
        shared_run("ipo"), "tasks.jsonl"
    )
    assert (
        "never overwritten"
        in benchseal("export", shared_run("ipo"), "--format", "parquet", "-o", tmp_path, expect=2).stderr
    )


def test_a_forged_triple_verifies_and_replay_catches_it(tmp_path):
    run = copied_run("ipo", tmp_path / "run")
    edit_result(
        run,
        "ipo",
        "Sample/1",
        lambda found: found["triples"][0].update(actual_output="[9]", expected_output="[9]"),
    )
    edit_result(run, "ipo", "Sample/2", lambda found: found["triples"].pop())
    rederive(run)
    benchseal("verify", sign(run, tmp_path / "forged.zip"), "--key", PUBLIC)
    assert replayed(run) == {"Sample/1": "disagreed", "Sample/2": "disagreed", "Sample/3": "agreed"}


def test_a_forged_grade_verifies_and_replay_catches_it(answered, tmp_path):
    run = shutil.copytree(answered, tmp_path / "run")
    right = json.loads((run / unit_folder("ipo", "answer:2") / "record.json").read_text())["result"]
    assert right["grade"] == "correct"
    edit_result(run, "ipo", "answer:2", lambda answer: answer.update(completion=formed("None")))
    rederive(run)
    benchseal("verify", sign(run, tmp_path / "forged.zip"), "--key", PUBLIC)
    assert [unit for unit, verdict in replayed(run).items() if verdict != "agreed"] == ["answer:2"]


def reject_first_assert(reason):
    def change(found):
        first = found["triples"].pop(0)
        place = {name: first[name] for name in ("origin", "assertion", "input")}
        found["rejections"].append({**place, "of": "reference", "reason": reason, "detail": ""})
        found["reference_passed"] = False

    return change


@pytest.mark.parametrize(
    ("reason", "status", "verdict"),
    [("timeout", "complete", "not-replayed"), ("exception", "failed", "disagreed")],
)
def test_a_known_reference_that_fails_fails_the_run_unless_the_machine_was_slow(
    tmp_path, reason, status, verdict
):
    run = copied_run("ipo", tmp_path / "run")
    edit_result(run, "ipo", "Sample/1", reject_first_assert(reason))
    rederive(run)
    noted = "reference-timeout" in [deviation["code"] for deviation in summary_of(run)["deviations"]]
    assert (summary_of(run)["status"], noted, replayed(run)["Sample/1"]) == (
        status,
        reason == "timeout",
        verdict,
    )


@pytest.mark.parametrize(
    ("unit", "change", "words"),
    [
        ("Sample/1", lambda found: found.update(program="pass"), "another program"),
        ("Sample/1", lambda found: found["triples"].pop(0), "each of its 3 asserts"),
        ("Sample/1", lambda found: found["triples"][5].update(actual_output="0"), "is_correct of triple 5"),
        ("Sample/1", lambda found: found["triples"][5].update(assertion=0), "names an assert"),
        ("answer:4", lambda answer: answer.update(grade="correct"), "make it wrong"),
        ("answer:4", lambda answer: answer.update(task="easier"), "the seeded sample has"),
        ("answer:4", lambda answer: answer.update(exchanges=[]), "no request"),
        (None, lambda plan: plan["spec"].update(source="mbpp"), "no pinned set"),
        (None, lambda plan: plan["spec"].update(model=None), "names a model"),
        (None, lambda plan: plan["spec"].update(answers=3), "other units"),
        (None, lambda plan: plan["spec"].update(programs="samples"), "without carrying"),
    ],
)
def test_records_that_contradict_each_other_are_refused(answered, tmp_path, unit, change, words):
    run = shutil.copytree(answered, tmp_path / "run")
    edit_result(run, "ipo", unit, change) if unit else edit_json(run / "ipo/plan.json", change)
    assert any(words in problem for problem in problems_in(run)), problems_in(run)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("ipo.ids=99", "ipo.ids names 99"),
        ("ipo.ids=[]", "is empty"),
        ("ipo.programs=model", "No model is configured"),
    ],
)
def test_bad_settings_are_refused_before_anything_runs(tmp_path, setting, words):
    done = benchseal(
        "run", "ipo", "--out", tmp_path / "run", *sets("ipo.problems=samples", setting), expect=2
    )
    assert words in done.stderr
    assert not (tmp_path / "run").exists()
