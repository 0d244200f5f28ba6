"""Find every README of a course, and say which ones the gate leaves unread."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from benchseal.format.records import Record

_NOT_PROSE = {".py", ".pyc", ".sh", ".js", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"}
_INSTALLED = {"node_modules", "site-packages", ".tox", ".nox", ".pytest_cache"}


class Unread(Record, frozen=True):
    file: str
    """Or a folder, none of whose READMEs was read."""
    why: str


def find_readmes(root: Path, skipped: Sequence[str]) -> tuple[list[Path], list[Unread]]:
    """Give the READMEs under a course's folder, and those that are left out. `skipped` holds globs."""
    found: list[Path] = []
    unread = [Unread(os.path.relpath(path), "above the course's folder") for path in _above(root)]
    for place, folders, files in os.walk(root):
        entered = []
        for folder in (Path(place, name) for name in sorted(folders) if name != ".git"):
            why = _why_not_entered(folder)
            if why:
                unread.append(Unread(f"{os.path.relpath(folder)}/", why))
            else:
                entered.append(folder.name)
        folders[:] = entered
        for path in (Path(place, name) for name in sorted(files) if _is_readme(name)):
            name = path.relative_to(root).as_posix()
            if any(fnmatchcase(name, glob) or name.startswith(f"{glob.rstrip('/')}/") for glob in skipped):
                unread.append(Unread(os.path.relpath(path), "in skip_readmes"))
            else:
                found.append(path)
    return found, unread


def _is_readme(name: str) -> bool:
    return name.lower().startswith("readme") and Path(name).suffix.lower() not in _NOT_PROSE


def _why_not_entered(folder: Path) -> str | None:
    if folder.is_symlink():
        return "a link to a folder"
    if not os.access(folder, os.R_OK | os.X_OK):
        return "no permission"
    if folder.name in _INSTALLED or (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists():
        return "installed packages or a tool's cache"
    return None


def _above(root: Path) -> Iterator[Path]:
    """The READMEs on the way up to the top of the git repository, if the course is a part of one."""
    folders = [root, *root.parents]
    top = next((index for index, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    for folder in folders[1 : top + 1]:
        yield from (path for path in sorted(folder.iterdir()) if _is_readme(path.name) and path.is_file())
