import json
import os
import subprocess
import uuid

import psutil
import pytest

from benchseal import verify
from tests.anchors.small_run import write_task
from tests.cli import BENCHSEAL, benchseal, sets
from tests.forgery import edit_json, edit_result
from tests.host.test_provenance import git
from tests.runs import copied_run
from tests.waiting import until


@pytest.fixture
def tree(tmp_path):
    (tree := tmp_path / "my trée").mkdir()
    return tree


def run(tree, *settings, expect=0):
    chosen = sets("anchors.dir=anchors", *settings)
    return benchseal("run", "anchors", "--out", tree / "run", "--json", *chosen, cwd=tree, expect=expect)


def verdicts(tree, *settings):
    summary = json.loads(run(tree, *settings).stdout)["runners"]["anchors"]["summary"]
    return {result["task"]: result["passed"] for result in summary["results"]}


def test_the_check_alone_gives_the_verdict(tree):
    write_task(tree / "anchors", "crashes-but-works", "touch done; exit 3", "test -e done")
    write_task(tree / "anchors", "succeeds-at-nothing", "true", "test -e done")
    assert verdicts(tree) == {"crashes-but-works": True, "succeeds-at-nothing": False}


def test_a_task_sees_the_working_tree_and_harms_nothing(tree):
    (tree / "AGENTS.md").write_text("rules\n")
    (tree / "link").symlink_to(tree / "AGENTS.md")
    write_task(tree / "anchors", "a-wrecks", "grep rules AGENTS.md && echo wrecked >link && rm -r anchors")
    write_task(tree / "anchors", "b-follows", check="grep rules AGENTS.md")
    assert verdicts(tree) == {"a-wrecks": True, "b-follows": True}
    assert (tree / "AGENTS.md").read_text() == "rules\n"
    assert "+wrecked" in next(tree.glob("run/anchors/units/a-*/changes.diff")).read_text()


def test_an_agent_cannot_pass_by_editing_the_check(tree):
    task = write_task(
        tree / "anchors", "cheat", 'echo true >"$BENCHSEAL_TASK/c.sh"', 'sh "$BENCHSEAL_TASK/c.sh"'
    )
    (task / "c.sh").write_text("false\n")
    assert verdicts(tree) == {"cheat": False}


def test_ignored_files_are_copied_only_on_request(tree):
    git(tree, "init")
    for name in (".gitignore", "wanted", "unwanted", "untracked"):
        (tree / name).write_text("*wanted\n")
    write_task(tree / "anchors", "look", check="test -e wanted && test -e untracked && ! test -e unwanted")
    assert verdicts(tree, "anchors.include=wanted") == {"look": True}


def test_a_timeout_leaves_no_process(tree):
    seconds = f"120.{uuid.uuid4().int % 10**9}"
    write_task(tree / "anchors", "slow", f"sleep {seconds} & wait", f"sleep {seconds}", "timeout = 0.3")
    assert verdicts(tree) == {"slow": False}
    assert ["sleep", seconds] not in [process.info["cmdline"] for process in psutil.process_iter(["cmdline"])]


def test_repeats_find_a_flaky_task(tree, tmp_path):
    write_task(tree / "anchors", "flaky", check=f"mkdir {tmp_path}/once")
    write_task(tree / "anchors", "steady")
    assert verdicts(tree, "anchors.repeats=2") == {"flaky": False, "steady": True}
    assert verify(tree / "run").runners["anchors"].summary["flaky"] == ["flaky"]


def test_a_task_file_from_windows(tree):
    task = write_task(tree / "anchors", "lines", "touch a\ntouch b\n", "test -e a && test -e b") / "task.toml"
    task.write_text(task.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert verdicts(tree) == {"lines": True}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "has no task.toml"),
        ('command = "true"', "missing required field `check`"),
        ('command = "true"\ncheck = " "', "$.check"),
        ('command = "true"\ncheck = "true"\ntimeuot = 1', "unknown field `timeuot`"),
    ],
)
def test_a_malformed_task_stops_the_run_before_it_starts(tree, text, cause):
    task = write_task(tree / "anchors", "bad") / "task.toml"
    task.write_text(text) if text else task.unlink()
    assert cause in run(tree, expect=2).stderr
    assert not (tree / "run").exists()


def test_records_that_no_run_could_give(tmp_path):
    folder = copied_run("anchors", tmp_path / "run")
    edit_result(folder, "anchors", "read/1", lambda trial: trial["check"].update(duration_ms=10**9))
    edit_json(folder / "anchors/plan.json", lambda plan: plan["spec"].update(repeats=2))
    assert [problem.code for problem in verify(folder).problems] == ["contradiction"] * 2


def test_a_repository_that_the_agent_makes_is_in_the_diff_and_left_for_the_check(tree):
    command = "git init -q app && echo new >app/main.py && mkfifo app/pipe"
    write_task(tree / "anchors", "scaffold", command, "test -d app/.git")
    assert verdicts(tree) == {"scaffold": True}
    assert "+++ b/app/main.py" in next(tree.glob("run/anchors/units/*/changes.diff")).read_text()


def test_a_flood_of_output_or_changes_is_cut_short(tree):
    command = "echo first; yes | head -c 9000000 | tee large; test -p /dev/stdout && echo last"
    write_task(tree / "anchors", "noisy", command)
    assert verdicts(tree) == {"noisy": True}
    (unit,) = tree.glob("run/anchors/units/*")
    log = (unit / "command.log").read_text()
    assert (log[:5], log[-5:], "7,951,435 bytes left out" in log) == ("first", "last\n", True)
    assert (unit / "changes.diff").stat().st_size == 2**20


def test_a_trial_gets_only_the_other_tasks_files_that_it_names(tree):
    (write_task(tree / "anchors", "other") / "data").write_text("x")
    (tree / "anchors/conftest.py").touch()
    alone = 'test "$(ls "$(dirname "$BENCHSEAL_TASK")" | xargs)" = "alone conftest.py"'
    alone += ' && test -z "$(git status --porcelain)"'
    write_task(tree / "anchors", "alone", check=alone)
    write_task(tree / "anchors", "borrows", check='test -s "$BENCHSEAL_TASK"/../other/data')
    (write_task(tree / "anchors", "links", check='test -s "$BENCHSEAL_TASK/it"') / "it").symlink_to(
        "../other/data"
    )
    assert set(verdicts(tree).values()) == {True}


def test_the_copies_of_a_killed_run_are_removed(tree, tmp_path):
    began = tmp_path / "began"
    write_task(tree / "anchors", "slow", f"test -e {began} || {{ touch {began}; sleep 60; }}")
    (temporary := tmp_path / "tmp").mkdir()
    line = ("run", "anchors", "--out", tmp_path / "run", *sets("anchors.dir=anchors"))
    options = {"cwd": tree, "env": os.environ | {"TMPDIR": str(temporary)}}
    with subprocess.Popen([*BENCHSEAL, *line], stderr=subprocess.DEVNULL, **options) as first:
        until(began.exists)
        first.kill()
    assert list(temporary.iterdir())
    benchseal(*line, "--resume", **options)
    assert not list(temporary.iterdir())
