"""What git says of a course's folder: which files are its source, and at which commit."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from benchseal.errors import CannotProceed
from benchseal.format.files import is_litter
from benchseal.format.provenance import NO_DIFF, Repository
from benchseal.format.run_folder import ARTIFACTS, RUN, WORK
from benchseal.sealing.contents import why_left_out
from benchseal_runners.course.declaration import Course
from benchseal_runners.host.provenance import repository

_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")


def _git(folder: Path, *arguments: str) -> list[str]:
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True)
    return [] if done.returncode else [os.fsdecode(name) for name in done.stdout.split(b"\0") if name]


def own_repository(course: Course) -> Repository | None:
    """Give the repository that tracks the course. What runs have written does not make it dirty."""
    state = repository(course.root)
    if state is None or not _git(course.root, "ls-files", "-z"):
        return None
    untracked = _without_outputs(course, (course.root / name for name in _git(course.root, *_UNTRACKED)))
    return replace(state, dirty=state.diff_sha256 != NO_DIFF or bool(untracked))


def source_files(course: Course) -> set[Path]:
    """List what git tracks or does not ignore, without outputs, caches and virtual environments."""
    if shutil.which("git") is None:
        raise CannotProceed("course.seal_source needs git, to know which files it ignores.", "Install git.")
    return _without_outputs(course, _listed(course.root))


def _listed(folder: Path) -> Iterator[Path]:
    """Submodules are listed too. In a folder that belongs to no repository, its `.gitignore` still holds."""
    names = _git(folder, *_UNTRACKED, "--cached")
    if not names:
        with tempfile.TemporaryDirectory() as empty:
            _git(folder, "init", "--bare", empty)
            names = _git(folder, "--git-dir", empty, "--work-tree", ".", *_UNTRACKED)
    for name in names:
        path = folder / name
        if path.is_symlink() or path.is_file():
            yield path
        elif (path / ".git").exists():
            yield from _listed(path)


def _without_outputs(course: Course, paths: Iterable[Path]) -> set[Path]:
    files = {path for path in paths if not is_litter(path.name)} - course.outputs
    folders = {folder for path in files for folder in path.parents if course.root in folder.parents}
    made = set(filter(_is_made, folders))
    return {path for path in files if made.isdisjoint(path.parents)}


def _is_made(folder: Path) -> bool:
    """Whether a folder is a tool's own, or benchseal's output."""
    is_output = any((run / RUN).exists() and (run / WORK).exists() for run in (folder, folder / "run"))
    return is_output or folder.name.endswith(ARTIFACTS) or why_left_out(folder) is not None
