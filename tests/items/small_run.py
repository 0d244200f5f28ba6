"""The example runner, as an installed package that only the commands under test can see."""

import os
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from tests.cli import benchseal, sets
from tests.model_double import ModelDouble
from tests.once import built_once

EXAMPLE = Path(__file__).parents[2] / "examples/runner"
SOLUTIONS = {
    "double": "def double(n):\n    return 2 * n",
    "last": "def last(xs):\n    return xs[-1]",
    "shout": "def shout(s):\n    return s.upper()",
    "digit_sum": "def digit_sum(n):\n    return sum(map(int, str(n)))",
    "is_leap": "def is_leap(year):\n    return year % 4 == 0",
    "initials": "raise SystemExit(0)",
}
"""The last two fail."""


def _install_example(folder):
    uv = find_uv_bin()
    subprocess.run([uv, "build", "-q", "--wheel", "-o", folder, EXAMPLE], check=True)
    (wheel,) = folder.glob("*.whl")
    target = folder / "installed"
    subprocess.run(
        [uv, "pip", "install", "-q", "--python", sys.executable, "--target", target, wheel], check=True
    )


def with_example():
    """The environment of a command that has the example's wheel installed."""
    return os.environ | {"PYTHONPATH": str(built_once(_install_example, "example runner") / "installed")}


def answer(body):
    name = body["messages"][-1]["content"].split("`")[1]
    return f"<think>Easy.</think>```python\n{SOLUTIONS[name]}\n```"


def arguments(folder, double, *settings):
    return "run", "katas", "--out", folder, *sets("sandbox=bubblewrap", *double.settings, *settings)


def small_run(folder, *settings):
    with ModelDouble(answer) as double:
        benchseal(*arguments(folder, double, *settings), env=with_example())
    return folder
