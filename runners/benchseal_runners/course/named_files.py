"""The files of a course that a command names, such as its configs."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from benchseal_runners.course.templates import fill

_BETWEEN_PATHS = re.compile(r"""[\s=,:;@&|<>()\[\]'"]+""")
_OUTPUT_OPTION = re.compile(
    r"(?:-o|-{0,2}(?:\w+[-_])?(?:out|output|save|log)(?:[-_]?(?:file|path|to|as|model|name))?)(?:=|$)"
)


def named_files(command: Sequence[str], values: Mapping[str, str], start: Path, root: Path) -> set[Path]:
    """List the files under `root` that a command, started in `start`, names as its inputs.

    It may name one as a word, after `=`, inside a shell's `-c` text, or as a module after `-m`.
    """
    named = set()
    for option, template in pairwise(("", *command)):
        word = fill(template, values)
        if _OUTPUT_OPTION.fullmatch(option) or _OUTPUT_OPTION.match(word):
            continue
        for name in _paths_in(option, word):
            path = Path(os.path.normpath(start / name))
            # Unlike Path's, this one takes a word that is too long for a name.
            if path.is_relative_to(root) and os.path.isfile(path):  # noqa: PTH113
                named.add(path)
    return {path for path in named if not _is_installed(path)}


def _is_installed(path: Path) -> bool:
    """Whether it is a program of a virtual environment, such as `.venv/bin/torchrun`."""
    return (path.parent.parent / "pyvenv.cfg").exists()


def _paths_in(option: str, word: str) -> Iterator[str]:
    if option == "-m":
        module = word.replace(".", "/")
        yield from (f"{module}.py", f"{module}/__main__.py", f"src/{module}.py", f"src/{module}/__main__.py")
    yield word
    yield word.partition("=")[2]
    yield from _BETWEEN_PATHS.split(re.sub(r">+\s*\S+", "", word))
