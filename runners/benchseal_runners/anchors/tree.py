"""The user's working tree, and the scratch copies of it in which tasks run."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchseal.errors import CannotProceed
from benchseal.format.files import CHUNK, file_sha256, is_litter
from benchseal.format.records import digest
from benchseal.format.run_folder import RUN, WORK
from benchseal.locations import cache_folder, config_folder
from benchseal_runners.host.disk import remove_tree, require_room

# A git hook sets these, and they would lead a task's git back to the real repository.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_NEUTRAL = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_{what}": "benchseal" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCATING}


def _ask_git(folder: Path, *arguments: str) -> bytes | None:
    done = subprocess.run(["git", *arguments], cwd=folder, env=environment(), capture_output=True)
    return done.stdout if done.returncode == 0 else None


def _listed(root: Path, *options: str) -> list[Path]:
    names = (_ask_git(root, "ls-files", "-z", *options) or b"").split(b"\0")
    return [root / os.fsdecode(name) for name in names if name]


def files_under(path: Path) -> Iterator[Path]:
    """Yield the files and links under a path, without git's data, caches and benchseal's run folders."""
    if path.name in (".git", "__pycache__") or is_litter(path.name):
        return
    if path.is_symlink() or path.is_file():
        yield path
    elif path.is_dir() and not _is_ours(path):
        for inner in sorted(path.iterdir()):
            yield from files_under(inner)


def _is_ours(folder: Path) -> bool:
    return ((folder / RUN).exists() and (folder / WORK).exists()) or folder in (
        cache_folder(),
        config_folder(),
    )


def content_sha256(base: Path, files: Iterable[Path], sha256_of: Callable[[Path], str] = file_sha256) -> str:
    return digest(
        {
            ascii(path.relative_to(base).as_posix()): (
                ascii(str(path.readlink())) if path.is_symlink() else sha256_of(path)
            )
            for path in files
        }
    )


@dataclass(frozen=True)
class WorkingTree:
    root: Path
    in_git: bool

    @classmethod
    def around(cls, folder: Path) -> "WorkingTree":
        """The git repository that a folder is part of, or else the folder itself."""
        top = _ask_git(folder, "rev-parse", "--show-toplevel")
        if top is None or _ask_git(folder, "check-ignore", "--quiet", ".") is not None:
            return cls(folder, in_git=False)
        return cls(Path(os.fsdecode(top.removesuffix(b"\n"))), in_git=True)

    def tracked(self) -> list[Path]:
        return [file for path in _listed(self.root) for file in files_under(path)] if self.in_git else []

    def files(self) -> list[Path]:
        """In a repository, all that git does not ignore."""
        if not self.in_git:
            return list(files_under(self.root))
        untracked = _listed(self.root, "--others", "--exclude-standard")
        ours = {folder for folder in {up for path in untracked for up in path.parents} if _is_ours(folder)}
        kept = (path for path in untracked if ours.isdisjoint(path.parents))
        return [*self.tracked(), *(file for path in kept for file in files_under(path))]


def copy_files(source: Path, files: Iterable[Path], target: Path) -> None:
    """Copy files into a scratch tree.

    A link into `source` becomes a link into the copy, so that writing through it harms nothing.
    """
    target.mkdir(parents=True, exist_ok=True)
    for path in files:
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(copy):
            continue
        if not path.is_symlink():
            shutil.copy2(path, copy)
        elif (aim := Path(os.path.realpath(path))).is_relative_to(source):
            copy.symlink_to(os.path.relpath(aim, path.parent))
        else:
            copy.symlink_to(aim)


def restore(copy: Path, place: Path, original: Path) -> None:
    """Make `copy/place` what `original` is, following no link that a command left on the way."""
    for path in (copy / step for step in (*reversed(place.parents), place)):
        if path.is_symlink() or path.is_file():
            path.unlink()
    remove_tree(copy / place)
    shutil.copytree(original, copy / place, symlinks=True)


def _git(repository: Path, tree: Path, *arguments: str) -> list[str]:
    places = [f"--git-dir={repository}", f"--work-tree={tree}"]
    return [
        "git",
        "--literal-pathspecs",
        "-c",
        "maintenance.auto=false",
        "-c",
        "gc.auto=0",
        *places,
        *arguments,
    ]


def _run_git(tree: Path, *arguments: str) -> None:
    command = _git(tree / ".git", tree, *arguments)
    done = subprocess.run(command, cwd=tree, env=environment() | _NEUTRAL, capture_output=True)
    if done.returncode:
        raise CannotProceed(f"git failed in a scratch copy: {done.stderr.decode(errors='replace').strip()}")


def make_repository(tree: Path) -> None:
    """Make a scratch tree a git repository, as agents expect, with its files staged. It has no remote."""
    subprocess.run(
        ["git", "init", "--quiet", "--template=", tree],
        env=environment() | _NEUTRAL,
        capture_output=True,
        check=True,
    )
    (tree / ".git/info").mkdir()
    (tree / ".git/info/exclude").write_text("__pycache__/\n")
    _run_git(tree, "add", "--all")


def commit(tree: Path) -> None:
    """Make the one commit of a copy, with the files that were added to it."""
    _run_git(tree, "add", "--all")
    _run_git(tree, "commit", "--quiet", "--allow-empty", "--message", "The working tree")


@contextmanager
def _without_inner_repositories(copy: Path, aside: Path) -> Iterator[None]:
    """Hide each `.git` below the top, so that git sees the files beside it like any others."""
    moved: dict[Path, Path] = {}
    for folder, folders, files in os.walk(copy):
        if Path(folder) != copy and ".git" in (*folders, *files):
            with suppress(OSError):
                moved[Path(folder, ".git")] = Path(folder, ".git").rename(aside / f"inner-{len(moved)}.git")
        folders[:] = [name for name in folders if name != ".git"]
    try:
        yield
    finally:
        for place, hidden in moved.items():
            hidden.rename(place)


def changes(repository: Path, copy: Path, limit: int) -> tuple[str, str]:
    """Give the start of a copy's diff, and the hash of all of it.

    `repository` is the copy's as it was at first. What git cannot read is named, and stops nothing.
    """
    whole, start = hashlib.sha256(), bytearray()
    if copy.is_symlink() or not copy.is_dir():
        return "", whole.hexdigest()
    options: dict[str, Any] = {"cwd": copy, "env": environment() | _NEUTRAL}
    with _without_inner_repositories(copy, repository.parent), tempfile.TemporaryFile() as errors:
        add = _git(repository, copy, "add", "--intent-to-add", "--ignore-errors", ".")
        failed = subprocess.run(add, stderr=errors, **options).returncode
        diff = _git(repository, copy, "diff", "HEAD", "--no-ext-diff", "--no-color", "--full-index")
        with subprocess.Popen(diff, stdout=subprocess.PIPE, stderr=errors, **options) as git:
            assert git.stdout
            for chunk in iter(partial(git.stdout.read, CHUNK), b""):
                whole.update(chunk)
                start += chunk[: limit - len(start)]
        if failed or git.returncode:
            require_room(copy)
            start += b"\nbenchseal: git could not read all of the changes:\n" + os.pread(
                errors.fileno(), 2000, 0
            )
    return start.decode(errors="replace"), whole.hexdigest()
