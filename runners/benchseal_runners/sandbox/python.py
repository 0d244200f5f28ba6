"""The pinned Python in which sandboxed programs run."""

from pathlib import Path

from benchseal_runners.host.conda import Environment
from benchseal_runners.sandbox.backend import Command, Mount
from benchseal_runners.sandbox.folder import TaskFolder

PYTHON = Environment(
    Path(__file__).parents[1] / "exercism/languages/locks/python.lock.json", "/opt/benchseal/python"
)
INTERPRETER = f"{PYTHON.inside}/bin/python"


def python_command(folder: TaskFolder, line: list[str]) -> Command:
    """Make a command that can call `INTERPRETER`."""
    return Command(line, folder, [Mount(PYTHON.install(), str(PYTHON.inside))], watches_children=True)
