"""The scheduler is tested through the anchors runner, whose units are any shell command."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from tests.anchors.small_run import write_task
from tests.cli import BENCHSEAL, benchseal
from tests.waiting import until


class Project:
    """Three tasks that count their starts. While `hold` exists, the second does not end."""

    def __init__(self, folder):
        self.tree, self.run, self.hold = folder / "tree", folder / "run", folder / "hold"
        self._starts = folder / "starts"
        self._starts.touch()
        for name in "abc":
            wait = f"; while test -e {self.hold}; do sleep 0.05; done" * (name == "b")
            write_task(self.tree / "anchors", name, f"echo {name} >>{self._starts}{wait}")
        self.arguments = ("run", "anchors", "--out", self.run, "--set", "anchors.dir=anchors")

    def go(self, *more, expect=0, **options):
        return benchseal(*self.arguments, *more, expect=expect, cwd=self.tree, **options)

    @contextmanager
    def held_in_the_second_task(self, *more):
        self.hold.touch()
        with subprocess.Popen(
            [*BENCHSEAL, *self.arguments, *more], cwd=self.tree, stderr=subprocess.PIPE
        ) as process:
            try:
                until(lambda: "b" in self.starts)
                yield process
            finally:
                process.kill()
                self.hold.unlink()

    @property
    def starts(self):
        return "".join(self._starts.read_text().split())

    @property
    def summary(self):
        return json.loads((self.run / "anchors/summary.json").read_bytes())

    @property
    def records(self):
        return {path: path.read_bytes() for path in self.run.glob("anchors/units/*/record.json")}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
