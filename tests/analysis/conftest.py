import json
import shutil

import pytest

from benchseal.format.run_folder import unit_folder
from tests.anchors.small_run import write_task
from tests.cli import benchseal, sets
from tests.forgery import rederive


def compared(*arguments, expect=0):
    return json.loads(benchseal("compare", *arguments, "--json", expect=expect).stdout)


def without(run, runner, unit):
    """As if the run had been stopped before this unit."""
    shutil.rmtree(run / unit_folder(runner, unit))
    rederive(run)
    return run


class Harness:
    """Each of its anchor tasks passes if the prompt names it."""

    def __init__(self, folder):
        self.tree = folder / "tree"
        for task in "abcd":
            write_task(self.tree / "anchors", task, f"grep -w {task} prompt >found", "test -s found")
        (self.tree / "tools").write_text("none\n")
        self.rounds = 0

    def round(self, prompt, *settings):
        self.rounds += 1
        (self.tree / "prompt").write_text(f"{prompt}\n")
        chosen = sets("anchors.dir=anchors", "layers.prompt=prompt", "layers.tools=tools", *settings)
        benchseal(
            "run",
            "anchors",
            "--out",
            run := self.tree.parent / f"round-{self.rounds}",
            *chosen,
            cwd=self.tree,
        )
        return run


@pytest.fixture
def harness(tmp_path):
    return Harness(tmp_path)
