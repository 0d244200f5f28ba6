"""Whole runs, through the command line."""

import json
import os
import shutil

import pytest

from benchseal_runners.exercism.corpus.sources import SAMPLES_FOLDER
from tests.cli import benchseal, sets
from tests.model_double import Fault
from tests.polyglot.small_run import SMALL
from tests.runs import shared_run
from tests.sandboxes import require


def summary_of(run):
    return json.loads((run / "polyglot/summary.json").read_bytes())


def run_polyglot(run, double, *settings, resume=False, **options):
    chosen = sets(*SMALL, *double.settings, "selfcheck.lint=false", *settings)
    return benchseal("run", "polyglot", "--out", run, *chosen, *["--resume"] * resume, **options)


def test_the_small_run_counts_its_failure_and_rests_on_a_selfcheck():
    run = shared_run("polyglot")
    summary = summary_of(run)
    counts = [summary[name] for name in ("tasks", "first_pass", "final_pass", "audited_pass", "identical")]
    assert (counts, summary["status"], summary["claim"]) == ([2, 1, 1, 1, 1], "complete", "smoke")
    assert summary["failures"] == {"wrong-answer": ["python/bus-fare"]}
    assert (summary["use"]["requests"], summary["total_use"]["requests"]) == (3, 4)
    assert not [item for item in summary["deviations"] if item["effect"] == "lowering"]
    assert json.loads((run / "selfcheck/summary.json").read_bytes())["reference_passed"] == 2
    (failed,) = run.glob("polyglot/units/python-bus-fare-*")
    kept = {"record.json", "exchanges.jsonl", "chat-1.md", "chat-2.md", "test-1.log", "test-2.log"}
    assert {path.name for path in failed.iterdir()} == {*kept, "changes-1.diff", "changes-2.diff"}
    assert (failed / "changes-1.diff").read_text().endswith("\n-    pass\n+    return 200\n")
    assert (failed / "changes-2.diff").read_text() == ""


def test_a_run_stops_at_a_fault_and_at_the_cap_and_resumes(tmp_path, double):
    """It also shows the preflight, a refused parameter, and that the key reaches no record."""
    run, double.key, double.refuses = tmp_path / "run", "sk-made-up-for-this-test", ("reasoning_effort",)
    options = {"env": {**os.environ, "DOUBLE": double.key}}
    settings = ("model.api_key_env=DOUBLE", "polyglot.preflight=1", "model.retries=1")
    settings += ("model.prices.input=0", "model.prices.output=100")
    references, answers = double.script, iter([None, Fault(503), Fault(502)])
    double.script = lambda body: next(answers, None) or references(body)

    stopped = run_polyglot(run, double, *settings, expect=2, **options)
    assert "Preflight, not scored: passed." in stopped.stderr
    summary = summary_of(run)
    assert (summary["status"], summary["results"], len(summary["preflight"])) == ("incomplete", [], 1)

    # A request may cost $0.8192, and each reply costs $0.001: the cap lets one more task through.
    stopped = run_polyglot(
        run, double, *settings, "model.spending_cap=0.8225", resume=True, expect=2, **options
    )
    assert "The spending cap of $0.82 is reached" in stopped.stderr
    assert len(summary_of(run)["results"]) == 1

    run_polyglot(run, double, *settings, "model.spending_cap=1", resume=True, **options)
    summary = summary_of(run)
    assert (summary["tasks"], summary["first_pass"], summary["failures"]) == (2, 2, {})
    assert (summary["use"]["cost_microusd"], summary["total_use"]["cost_microusd"]) == (2000, 6000)
    assert {"abandoned", "parameter-refused", "resumed"} <= {item["code"] for item in summary["deviations"]}
    assert not [path for path in run.rglob("*") if path.is_file() and b"made-up" in path.read_bytes()]
    benchseal("verify", run, expect=3)


def test_the_first_request_is_the_same_in_another_folder_locale_and_sandbox(tmp_path, double):
    corpus = shutil.copytree(SAMPLES_FOLDER / "python", tmp_path / "Übungen (neu)" / "python")
    for path in (*corpus.rglob("*.md"), *corpus.rglob("*.py")):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    double.script = lambda body: "No."
    abroad = {"LANG": "de_DE.UTF-8", "LC_ALL": "de_DE.UTF-8", "PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}
    settings = (f"polyglot.corpus={corpus.parent}", "polyglot.attempts=1", "sandbox=docker")
    require("docker")
    run_polyglot(tmp_path / "run", double, *settings, env={**os.environ, **abroad}, cwd=corpus)

    def first_requests(run):
        transcripts = sorted(run.glob("polyglot/units/*/exchanges.jsonl"))
        return [json.loads(path.read_bytes().splitlines()[0])["request"] for path in transcripts]

    assert first_requests(tmp_path / "run") == first_requests(shared_run("polyglot"))
    assert sorted(first_requests(tmp_path / "run")) == sorted(raw.decode() for raw in double.raw_requests)


def test_too_small_a_context_stops_the_run_before_the_first_task(tmp_path, double):
    done = run_polyglot(tmp_path / "run", double, "polyglot.context_tokens=65536", expect=2)
    assert "context is 32,768 tokens, but the run is set up for 65,536" in done.stderr
    assert not double.requests


def test_no_model_is_scored_after_a_failed_selfcheck(tmp_path, double):
    corpus = shutil.copytree(SAMPLES_FOLDER / "python", tmp_path / "corpus/python")
    (corpus / "exercises/practice/bus-fare/.meta/example.py").write_text("def fare(zones, age): ...\n")
    settings = (f"polyglot.corpus={corpus.parent}", "polyglot.tasks=python/bus-fare")
    done = run_polyglot(tmp_path / "run", double, *settings, expect=1)
    assert "reference of python/bus-fare failed the self-check" in done.stderr
    assert not double.warm_ups


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("polyglot.output_tokens=32768", "leaves no room for input"),
        ("polyglot.tasks=bus-fare", "python/bus-fare"),
        ("polyglot.order=nowhere.txt", "polyglot.order names nowhere.txt"),
    ],
)
def test_wrong_settings_are_named_before_anything_runs(tmp_path, double, setting, said):
    assert said in run_polyglot(tmp_path / "run", double, setting, expect=2).stderr
    assert not (tmp_path / "run/selfcheck").exists()
