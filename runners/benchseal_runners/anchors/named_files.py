"""Find the files outside a task's folder that the task depends on, by the words of its commands."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from benchseal_runners.anchors import tree

_TASK_VARIABLE = re.compile(r"\$(?:BENCHSEAL_TASK\b|\{BENCHSEAL_TASK\})\"?")
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_SEPARATORS = re.compile(r"[\s'\"`;|&<>()=:,]+")


def named_files(script: str, task: Path, root: Path) -> Iterator[Path]:
    """Give the files under `root` that a shell script names, directly, by a glob or by their folder.

    Paths start in the current folder. That folder and those above it name nothing in particular.
    """
    # The task's path may hold separators, so a character that no script has stands in for it.
    script = _TASK_VARIABLE.sub("\0", script)
    quoted = (single or double for single, double in _QUOTED.findall(script))
    for word in {*_SEPARATORS.split(script), *quoted} - {""}:
        pattern = os.path.normpath(
            Path(glob.escape(str(Path.cwd())), word.replace("\0", glob.escape(str(task))))
        )
        if not Path(pattern).is_relative_to(glob.escape(str(root))):
            continue
        # A lone star is more often a multiplication or a pattern of `case` than all files.
        for match in map(Path, glob.glob(pattern) if word.strip("*/") else ()):  # noqa: PTH207
            if not Path.cwd().is_relative_to(match):
                yield from tree.files_under(match)


def linked_files(task: Path, root: Path) -> Iterator[Path]:
    """Give the files under `root` to which links in a task's folder lead."""
    for path in tree.files_under(task):
        if path.is_symlink():
            aim = Path(os.path.realpath(path))
            if aim.is_relative_to(root) and not task.is_relative_to(aim):
                yield from tree.files_under(aim)
