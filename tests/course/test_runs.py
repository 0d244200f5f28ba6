import json
import subprocess
from pathlib import Path

import pytest

from benchseal import verify
from benchseal.format.records import sha256
from tests.cli import benchseal
from tests.course.small_run import RULES, TRAIN, chosen, summary_of, write_course
from tests.forgery import PUBLIC, edit_json, edit_result, rederive, sign
from tests.runs import copied_run, shared_run

EXAMPLE = Path(__file__).parents[2] / "examples/course"


def ran(course, *settings, expect=0):
    run = course.parent / "run"
    said = benchseal("run", "course", "--out", run, *chosen(course, *settings), expect=expect).stderr
    return summary_of(run) if expect < 2 else None, said


def test_the_example_runs_unchanged_and_earns_executed(tmp_path):
    benchseal("run", "course", "--out", tmp_path, *chosen(EXAMPLE, "jobs=2"))
    summary = summary_of(tmp_path)
    assert (summary["claim"], summary["runs"], summary["first_try_passed"]) == ("executed", 5, 5)
    assert not [path for path in EXAMPLE.glob("lessons/*/*") if "benchseal" in path.read_text()]


def test_checkpoints_are_hashed_but_not_sealed():
    run = shared_run("course")
    records = [json.loads(path.read_bytes())["result"] for path in run.glob("course/units/*/record.json")]
    assert len(records) == 4
    for record in records:
        written = record["attempts"][0]["artifacts"]["{out}/*.pt"]
        assert written == {"{out}/model.pt": {"sha256": sha256(b"%d" % record["seed"]), "size": 1}}
    assert not list(run.glob("course/**/*.pt"))


@pytest.mark.parametrize(
    ("source", "condition", "detail"),
    [
        ("raise SystemExit(3)", "passed", "exited with 3"),
        ("import time; time.sleep(60)", "passed", "ran out of time"),
        (TRAIN.replace("model.pt", "model.bin"), "artifacts", "wrote no {out}/*.pt"),
        (TRAIN.replace("sys.argv[1]", "''"), "artifacts", "wrote no {out}/*.pt"),
        (TRAIN.replace("loss", "cost"), "metrics", "did not report loss"),
        (TRAIN.replace("0.4", "nan"), "metrics", "not finite: loss"),
    ],
)
def test_a_lesson_that_fails_is_named_and_the_others_go_on(tmp_path, source, condition, detail):
    limit = '[[lessons]]\nscripts = "bad/train.py"\ntimeout = 1' if "sleep" in source else ""
    summary, said = ran(write_course(tmp_path / "c", tables=limit, bad=source, good=TRAIN), expect=1)
    assert summary["lacks"] == [{"condition": condition, "unit": "bad/train.py/41", "detail": detail}]
    assert (summary["status"], summary["claim"], summary["passed"]) == ("failed", "none", 1)
    assert "train.log" in said
    assert ("has no loss, but it has epoch, cost" in said) == ("cost" in source)


def test_a_file_from_an_earlier_run_does_not_count(tmp_path):
    course = write_course(tmp_path / "c", 'artifacts = "{dir}/model.pt"', one="pass")
    (course / "one/model.pt").write_text("old")
    assert ran(course, expect=1)[0]["lacks"][0]["condition"] == "artifacts"


def test_a_retry_passes_but_not_at_the_first_try(tmp_path):
    flaky = "import os\nif not os.path.exists('tried'):\n    os.mkdir('tried'); raise SystemExit(1)\n"
    summary, _ = ran(write_course(tmp_path / "c", f"{RULES}retries = 1", flaky=flaky + TRAIN, good=TRAIN))
    assert (summary["passed"], summary["first_try_passed"]) == (2, 1)


def test_a_subset_is_smoke():
    summary = summary_of(shared_run("course", "course.lessons=one"))
    assert (summary["claim"], summary["runs"]) == ("smoke", 2)
    assert summary["inventory_sha256"] == summary_of(shared_run("course"))["inventory_sha256"]


def test_other_data_than_declared_stops_the_run(tmp_path):
    rules = f'{RULES}data = "real"\ndata_sha256 = {{"digits.csv" = "{sha256(b"right")}"}}'
    course = write_course(tmp_path / "c", rules, one=TRAIN)
    assert "digits.csv is missing" in ran(course, expect=2)[1]
    (course / "digits.csv").write_text("wrong")
    assert "digits.csv has the SHA-256" in ran(course, expect=2)[1]
    (course / "digits.csv").write_text("right")
    assert ran(course)[0]["claim"] == "executed"


def test_the_launcher_reports_peak_cuda_memory(tmp_path):
    stand_in = (
        "import sys, types\n"
        "cuda = types.SimpleNamespace(is_initialized=lambda: True, get_device_name=lambda: 'GPU',"
        " max_memory_allocated=lambda: 4096)\n"
        "sys.modules['torch'] = types.SimpleNamespace(__version__='0', cuda=cuda)\n"
    )
    summary, _ = ran(write_course(tmp_path / "c", one=stand_in + TRAIN))
    assert summary["results"][0]["peak_cuda_bytes"] == 4096


def test_on_cuda_only_a_model_free_lesson_may_use_no_memory(tmp_path):
    run = copied_run("course", tmp_path / "run")

    def on_cuda(plan):
        plan["spec"]["device"] = "cuda"
        plan["spec"]["lessons"]["one/train.py"]["model_free"] = True

    edit_json(run / "course/plan.json", on_cuda)
    rederive(run)
    lacks = [(lack["condition"], lack["unit"]) for lack in summary_of(run)["lacks"]]
    assert lacks == [("cuda-memory", "two/train.py/1"), ("cuda-memory", "two/train.py/2")]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda run: run.update(seed=9), "is not the run of a lesson and seed"),
        (lambda run: run.update(data_sha256={"x": sha256(b"")}), "used other data"),
        (lambda run: run.update(attempts=run["attempts"] * 2), "more attempts"),
    ],
)
def test_records_that_contradict_the_plan_are_refused(tmp_path, change, said):
    edit_result(run := copied_run("course", tmp_path / "run"), "course", "one/train.py/1", change)
    assert said in " ".join(map(str, verify(sign(run, tmp_path / "b.zip"), keys=PUBLIC).problems))


def test_lessons_that_share_an_output_never_run_side_by_side(tmp_path):
    course = write_course(tmp_path / "c", 'artifacts = "model.pt"', one="pass", two="pass")
    assert "cannot run side by side" in ran(course, "jobs=2", expect=2)[1]


def test_planned_commands_work_when_pasted(tmp_path):
    course = write_course(tmp_path / "my côurse's", one=TRAIN)
    (command,) = benchseal("plan", "course", "--commands", *chosen(course), cwd=tmp_path).stdout.splitlines()
    assert not (tmp_path / "out").exists()
    subprocess.run(command, shell=True, check=True)
    assert [path.read_text() for path in tmp_path.glob("out/**/model.pt")] == ["41"]


def test_a_cell_that_cannot_be_read_fails_the_lesson_by_name(tmp_path):
    summary, said = ran(write_course(tmp_path / "c", one=TRAIN.replace("0.4", "n/a")), expect=1)
    assert (summary["protocol"], summary["lacks"][0]["detail"]) == ("course-v3", "not finite: loss")
    assert 'metrics.csv, line 3: loss "n/a" is not a number' in said


def test_printed_metrics_and_their_limits(tmp_path):
    rules = """
    metrics.accuracy = {printed = "Accuracy:", floor = 0.9}
    metrics.loss = {printed = "loss", ceiling = 0.5}
    """
    # The value lies in the part of a long log that is not kept.
    noisy = "print('loss 9', 'x\\n' * 400_000, 'loss 0.4, Accuracy: 95/100', 'x\\n' * 400_000)"
    course = write_course(tmp_path / "c", rules, good=noisy, poor="print('loss 0.6, Accuracy: 85%')")
    summary, _ = ran(course, expect=1)
    assert (summary["protocol"], summary["results"][0]["metrics"]) == (
        "course-v3",
        {"accuracy": 0.95, "loss": 0.4},
    )
    assert [lack["detail"] for lack in summary["lacks"]] == [
        "accuracy 0.85 < floor 0.9",
        "loss 0.6 > ceiling 0.5",
    ]
    as_the_first_version = tmp_path / "run/mnist"
    (tmp_path / "run/course").rename(as_the_first_version)
    edit_json(tmp_path / "run/run.json", lambda manifest: manifest.update(runners=["mnist"]))
    edit_json(as_the_first_version / "plan.json", lambda plan: plan.update(protocol="course-v1"))
    assert "has rules for metrics" in str(verify(tmp_path / "run").problems[0])


def test_a_missing_course_is_named_once_by_its_setting(tmp_path):
    said = benchseal("run", "course", "--out", tmp_path / "run", *chosen("nope"), expect=2).stderr
    assert said.count("there is no") == said.count("course.dir: there is no") == 1


def test_a_course_named_under_another_runner_leads_to_its_setting():
    assert "course.dir" in benchseal("plan", "mnist", "--set", "mnist.course=.", expect=2).stderr
