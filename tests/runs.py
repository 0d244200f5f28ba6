"""The smallest real run of each runner, made once for a whole test session."""

import shutil
from importlib import import_module
from pathlib import Path

from tests.once import built_once

_FOLDERS = sorted(path.parent.name for path in Path(__file__).parent.glob("*/small_run.py"))
SMALL_RUNS = {name: name for name in _FOLDERS} | {"items": "katas"}
"""One for each protocol, with its runner."""


def shared_run(runner, *settings):
    """A run folder that many tests read. Do not change it."""
    small_run = import_module(f"tests.{runner}.small_run").small_run
    return built_once(lambda folder: small_run(folder / "run", *settings), "run", runner, settings) / "run"


def copied_run(runner, folder, *settings):
    """A copy of the shared run at `folder`, to be changed."""
    return Path(shutil.copytree(shared_run(runner, *settings), folder))
