"""Hash the layers of the user's harness, and keep their contents locally for the diffs of `compare`."""

import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.format.atomic import write_atomically
from benchseal.format.records import digest, sha256
from benchseal.format.run_folder import Layer
from benchseal.locations import layer_file


def capture_layers(layers: Mapping[str, Sequence[str]]) -> dict[str, Layer]:
    return {name: _capture(name, patterns) for name, patterns in sorted(layers.items())}


def matching_files(pattern: str) -> list[Path]:
    """The files that a glob names, and those in the folders that it names."""
    # Path.glob takes neither an absolute pattern nor `~`.
    found = map(Path, glob.glob(os.path.expanduser(pattern), recursive=True, include_hidden=True))  # noqa: PTH111, PTH207
    every = (path for match in found for path in (match, *match.rglob("*")))
    return [path for path in every if path.is_file() and {".git", "__pycache__"}.isdisjoint(path.parts)]


def _capture(name: str, patterns: Sequence[str]) -> Layer:
    files = {}
    for path in sorted({path for pattern in patterns for path in matching_files(pattern)}):
        content = path.read_bytes()
        files[_shown(path)] = sha256(content)
        write_atomically(layer_file(sha256(content)), content)
    if not files:
        raise CannotProceed(
            f"layers.{name} matches no file: {', '.join(patterns)}.", "Globs start from the current folder."
        )
    return Layer(digest(files), files)


def _shown(path: Path) -> str:
    for base, prefix in ((Path.cwd(), ""), (Path.home(), "~/")):
        if path.is_relative_to(base):
            return prefix + path.relative_to(base).as_posix()
    return path.as_posix()
