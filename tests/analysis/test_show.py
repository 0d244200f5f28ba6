"""`benchseal show` on real runs."""

import json
import re
import subprocess
import threading
from pathlib import Path

import pytest

from benchseal.analysis.tasks import run_tasks, task_story
from benchseal.errors import CannotProceed
from benchseal.verifier.checks import open_evidence
from tests.cli import BENCHSEAL, benchseal, sets
from tests.model_double import ModelDouble
from tests.runs import SMALL_RUNS, shared_run

FROZEN = Path(__file__).parents[1] / "frozen/v1/bundle.zip"
CONTROLS = "\x1b]0;title\x07\x1b[2J\x9b31m\rover\x08\u202e\nipo task: correct"


@pytest.mark.parametrize(("name", "runner"), SMALL_RUNS.items())
def test_every_task_of_every_protocol_can_be_opened(name, runner):
    with open_evidence(shared_run(name)) as found:
        rows = run_tasks(found.run).runners[runner].tasks
        stories = [task_story(found.run, row.task) for row in rows]
    assert rows
    assert [story.task for story in stories if story.parts] == list(rows)


def test_the_list_gives_verdicts_and_causes():
    run = shared_run("polyglot")
    text = benchseal("show", run).stdout
    assert re.search(r"python/bus-fare +failed .* wrong-answer", text)
    assert re.search(r"python/shelf-label +passed", text)
    failed = json.loads(benchseal("show", run, "--failed", "--json").stdout)["runners"]["polyglot"]["tasks"]
    assert [row["task"] for row in failed] == ["python/bus-fare"]


def test_a_task_has_each_attempts_conversation_diff_and_log():
    text = benchseal("show", shared_run("polyglot"), "BUS").stdout
    titles = [
        line.removesuffix(": empty")
        for line in text.splitlines()
        if re.match(r"Diff|Test log|\[the model", line)
    ]
    assert titles == [
        title
        for number in (1, 2)
        for title in (
            "[the model's reply]",
            f"Diff of attempt {number}",
            f"Test log of attempt {number} (failed)",
        )
    ]
    assert text.startswith("polyglot python/bus-fare: failed (wrong-answer)")
    assert "+    return 200" in text
    assert "AssertionError" in text
    assert text.count("Act as an expert") == 1


def test_checks_that_passed_give_way_to_the_models_tasks():
    assert benchseal("show", FROZEN).stdout.count("python/bus-fare") == 1
    assert benchseal("show", FROZEN, "--all").stdout.count("python/bus-fare") == 2
    with open_evidence(FROZEN) as found:
        story = task_story(found.run, "python/bus-fare")
        assert story.runner == "polyglot"
        assert "withheld by the publisher" in story.parts[0].title
        assert task_story(found.run, "python/bus-fare", "selfcheck").runner == "selfcheck"


@pytest.mark.parametrize(
    ("task", "runner", "message"),
    [
        ("python/bus-fair", None, "Did you mean python/bus-fare"),
        ("python/", None, "fits 2 tasks"),
        ("bus", "polyglott", "It has selfcheck, polyglot"),
    ],
)
def test_a_task_that_is_not_found_says_why(task, runner, message):
    with open_evidence(FROZEN) as found, pytest.raises(CannotProceed, match=message):
        task_story(found.run, task, runner)


def test_a_live_run_is_shown_and_its_replies_cannot_control_the_terminal(tmp_path):
    waiting, go_on = threading.Event(), threading.Event()

    def hold(_body):
        waiting.set()
        go_on.wait(120)
        return "done"

    run = tmp_path / "run"
    with ModelDouble(hold) as double:
        double.queue(CONTROLS)
        chosen = sets("ipo.problems=samples", "ipo.ids=[1]", "ipo.answers=3", "jobs=1", *double.settings)
        with subprocess.Popen([*BENCHSEAL, "run", "ipo", "--out", run, *chosen]) as process:
            try:
                assert waiting.wait(120)
                listing = benchseal("show", run).stdout
                text = benchseal("show", run, "deduction").stdout
                document = benchseal("show", run, "deduction", "--json").stdout
            finally:
                go_on.set()
    assert process.returncode == 0
    assert re.search(r"deduction_\d +malformed", listing)
    assert "Running now: answer:2\n  Still to do: 1" in listing
    assert all(line.isprintable() for line in (text + document).split("\n"))
    assert "    \\x1b]0;title\\x07\\x1b[2J\\x9b31m\\rover\\x08\\u202e\n    ipo task: correct\n" in text
    assert CONTROLS in [part["text"] for part in json.loads(document)["parts"]]
