"""The recipes that need no download run as they are written, and each command's help has an example."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from benchseal.cli import benchseal

RECIPES = Path(__file__).parents[2] / "docs/recipes"
# Each recipe, with the commands that it says will fail.
OFFLINE = {
    "experiment": (),
    "other-harness": (),
    "leaderboard": (),
    "ci": (
        "benchseal compare runs/before runs/after --fail-on-regression",
        "benchseal gate --set course.dir=course",
    ),
}
COMMANDS = benchseal.list_commands(click.Context(benchseal))


def follow(page, folder):
    """Write each file that a comment names, and give each console command's result with its shown output."""
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language in ("toml", "python"):
            path = folder / text.splitlines()[0].removeprefix("# ")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        elif language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, *shown = step.splitlines()
                streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
                yield (
                    subprocess.run(command, shell=True, cwd=folder, env=variables, text=True, **streams),
                    shown,
                )


@pytest.mark.parametrize("recipe", OFFLINE)
def test_a_recipe_prints_what_it_shows(recipe, tmp_path):
    (tmp_path / "project").mkdir()
    steps = list(follow((RECIPES / f"{recipe}.md").read_text(), tmp_path / "project"))
    assert any(shown for _, shown in steps)
    for done, shown in steps:
        assert done.returncode == (done.args in OFFLINE[recipe]), done.stdout
        for line in shown:
            assert re.search(".*".join(map(re.escape, line.split("..."))), done.stdout), done.stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_has_an_example_that_it_accepts(name):
    parent = click.Context(benchseal, info_name="benchseal")
    command = benchseal.get_command(parent, name)
    context = click.Context(command, parent, name)
    example = command.get_help(context).partition("Example:")[2]
    assert shlex.split(example)[:2] == ["benchseal", name]
    options, left_over, _ = command.make_parser(context).parse_args(shlex.split(example)[2:])
    assert isinstance(command, click.Group) or not left_over
    assert all(
        isinstance(options[parameter.name], str | tuple) for parameter in command.params if parameter.required
    )
