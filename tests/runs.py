"""The smallest real run of each runner, made once for a whole test session."""

import shutil
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path

_FOLDERS = sorted(path.parent.name for path in Path(__file__).parent.glob("*/small_run.py"))
SMALL_RUNS = {name: name for name in _FOLDERS} | {"course": "mnist", "items": "katas"}
"""One for each protocol, with its runner."""

_SCRATCH = tempfile.TemporaryDirectory(prefix="benchseal-small-runs-")


@cache
def shared_run(runner, *settings):
    """A run folder that many tests read. Do not change it."""
    folder = Path(tempfile.mkdtemp(dir=_SCRATCH.name)) / "run"
    return import_module(f"tests.{runner}.small_run").small_run(folder, *settings)


def copied_run(runner, folder, *settings):
    """A copy of the shared run at `folder`, to be changed."""
    return Path(shutil.copytree(shared_run(runner, *settings), folder))
