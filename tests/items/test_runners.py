"""Runners of other shapes than the example's, and packages that are broken."""

import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchseal import verify
from benchseal.analysis.statistics import paired_t
from tests.cli import benchseal, sets
from tests.forgery import edit_json, edit_result
from tests.runs import copied_run

SOURCE = """
import pathlib
from benchseal_runners import LOSS, ItemRunner, Section

class Losses(ItemRunner):
    scores = {"loss": LOSS}

    class Options(Section, frozen=True):
        base: float = 1.0
        megabytes: int = 0

    def items(self):
        return {f"<b>{n}": n for n in range(8)}

    def score(self, task):
        if self.options.megabytes and not task.input:
            with open("large.txt", "wb") as file:
                file.truncate(self.options.megabytes * 2**20)
            task.attach("large.txt", pathlib.Path("large.txt"))
        if task.input == 7:
            # Unlike ru_maxrss, this leaves out the memory of the process that started this one.
            status = pathlib.Path("/proc/self/status").read_text()
            print("peak", int(status.partition("VmHWM:")[2].split()[0]) // 1024)
        return {"loss": self.options.base * (1 + task.input)}

class NotARunner:
    pass
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "losses.py").write_text(SOURCE)
    (info := tmp_path / "losses-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: losses\nVersion: 1\n")
    points = (
        "losses = losses:Losses",
        "polyglot = losses:Losses",
        "odd = losses:NotARunner",
        "gone = gone:X",
    )
    (info / "entry_points.txt").write_text("\n".join(("[benchseal.runners]", *points)))
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    return lambda *arguments, **options: benchseal(*arguments, env=env, cwd=tmp_path, **options)


def test_a_loss_that_rises_is_a_regression_and_one_that_falls_is_not(command):
    command("run", "losses", "--out", "low")
    command("run", "losses", "--out", "high", *sets("losses.base=2"))
    assert (
        "loss rose from 4.5 to 9"
        in command("compare", "low", "high", "--fail-on-regression", expect=1).stdout
    )
    assert "losses.base: was 2.0, is 1.0" in command("compare", "high", "low", "--fail-on-regression").stdout
    assert "worse by 4.5 than its best, in round 1" in command("history", "low", "high").stdout


def test_a_score_that_is_not_finite_stops_the_run_with_its_name(command):
    said = command("run", "losses", "--out", "run", *sets("losses.base=nan"), expect=2).stderr
    assert "The item <b>0 gives the number loss as nan" in said


def test_broken_packages_are_named_and_stop_nothing(command):
    done = command("plan", "losses")
    assert "8 items" in done.stdout
    for name, cause in (("polyglot", "name is taken"), ("odd", "not a subclass"), ("gone", "No module")):
        assert any(f"runner {name} " in line and cause in line for line in done.stderr.splitlines())


def test_a_large_attachment_is_never_held_in_memory(command, tmp_path):
    done = command("run", "losses", "--out", "run", *sets("losses.megabytes=300"))
    assert int(done.stdout.split()[1]) < 200
    (file,) = tmp_path.glob("run/losses/units/*/large.txt")
    assert file.stat().st_size == 300 * 2**20
    assert verify(tmp_path / "run").verdict == "unsealed"


def test_items_cannot_pass_for_a_built_in_runner(tmp_path):
    run = copied_run("items", tmp_path / "run")
    shutil.move(run / "katas", run / "polyglot")
    edit_json(run / "run.json", lambda found: found.update(runners=["polyglot"]))
    assert "built-in name polyglot" in str(verify(run).problems[0])


@pytest.mark.parametrize("scores", [{"passed": 1}, {"characters": True}, {"extra": True}, {"passed": True}])
def test_an_edited_score_is_caught(scores, tmp_path):
    run = copied_run("items", tmp_path / "run")
    edit_result(run, "katas", "is_leap", lambda result: result["scores"].update(scores))
    assert verify(run).verdict == "failed"


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=40).filter(lambda changes: len(set(changes)) > 1))
def test_the_paired_t_test_agrees_with_scipy(changes):
    assert paired_t(changes) == pytest.approx(stats.ttest_1samp(changes, 0).pvalue, abs=1e-9)


def test_changed_code_resumes_only_if_its_class_declares_a_version(command, tmp_path):
    run = ("run", "losses", "--out", "run", "--resume")
    command(*run)
    changed = SOURCE.replace("1 + task.input", "22 + task.input")
    (tmp_path / "losses.py").write_text(changed)
    assert "Cannot resume" in command(*run, expect=2).stderr
    (tmp_path / "losses.py").write_text(changed.replace("    scores = ", '    version = "1"\n    scores = '))
    command(*run)
