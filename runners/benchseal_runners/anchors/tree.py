"""The user's working tree, and the scratch copies of it in which tasks run."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.format.files import file_sha256, is_litter
from benchseal.format.records import digest
from benchseal.format.run_folder import RUN, WORK
from benchseal.locations import cache_folder, config_folder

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


def content_sha256(base: Path, files: Iterable[Path]) -> str:
    return digest(
        {
            ascii(path.relative_to(base).as_posix()): (
                ascii(str(path.readlink())) if path.is_symlink() else file_sha256(path)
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


def restore(copy: Path, place: Path, pristine: Path) -> None:
    """Make `copy/place` what `pristine/place` is, following no link that a command left on the way."""
    for path in (copy / step for step in (*reversed(place.parents), place)):
        if path.is_symlink() or path.is_file():
            path.unlink()
    if (copy / place).exists():
        shutil.rmtree(copy / place)
    shutil.copytree(pristine / place, copy / place, symlinks=True)


def _git(repository: Path, tree: Path, *arguments: str) -> bytes:
    command = ["git", f"--git-dir={repository}", f"--work-tree={tree}", *arguments]
    done = subprocess.run(command, cwd=tree, env=environment() | _NEUTRAL, capture_output=True)
    if done.returncode:
        raise CannotProceed(f"git failed in a scratch copy: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def make_repository(tree: Path) -> None:
    """Make a scratch tree a git repository, as agents expect. It has one commit and no remote."""
    subprocess.run(
        ["git", "init", "--quiet", tree], env=environment() | _NEUTRAL, capture_output=True, check=True
    )
    _git(tree / ".git", tree, "add", "--all")
    _git(tree / ".git", tree, "commit", "--quiet", "--allow-empty", "--message", "The working tree")


def changes(pristine: Path, copy: Path, scratch: Path) -> bytes:
    """Diff a copy against the original tree, whatever a command has done to the copy's own repository."""
    if not copy.is_dir():
        return b""
    repository = shutil.copytree(pristine / ".git", scratch / "diff.git")
    with (repository / "info" / "exclude").open("a") as exclude:
        exclude.write("\n__pycache__/\n")
    _git(repository, copy, "add", "--intent-to-add", "--ignore-errors", ".")
    return _git(repository, copy, "diff", "HEAD", "--no-ext-diff", "--no-color", "--full-index")
