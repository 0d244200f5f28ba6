"""What the cache holds. Only these parts are ever removed, since BENCHSEAL_CACHE may name a shared folder."""

import os
import re
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from benchseal.errors import CannotProceed
from benchseal.format.records import digest
from benchseal.locations import cache_folder
from benchseal_runners.host.disk import remove_tree

PARTS = {
    "toolchains": "compilers, libraries, build caches and the sandbox's root",
    "relocated": "the toolchains again, mostly as hard links, for the sandboxes landlock and none",
    "aider": "Aider's environments",
    "corpora": "task corpora",
    "downloads": "pinned data sets and other files",
    "models": "the models of model.serve",
    "conda-packages": "packages, needed only to install",
    "conda-index": "an index, needed only to write a lock",
    "pip-packages": "packages, needed only to install",
    "npm-packages": "packages, needed only to install",
    "cargo-packages": "packages, needed only to install",
    "scratch": "the folders of tasks that are running",
    "selfchecks": "passing self-checks, to carry into later runs",
    "layers": "past contents of your layers, for compare; they cannot be fetched again",
}
IRREPLACEABLE = ("layers",)
SYSTEM_CACHE = Path("/var/cache/benchseal")
PLAIN_PATH = re.compile(r"[\w./+-]+", re.ASCII)


def scratch_folder() -> Path:
    """In the cache, because /tmp is often small, in memory, or mounted without the right to execute."""
    return cache_folder() / "scratch"


def relocated_folder() -> Path:
    """Give the folder of the relocated toolchains.

    It is in the cache, unless root's tasks could not reach that as other users, which is usual under /root.
    """
    cache = cache_folder()
    existing = (folder for folder in (cache, *cache.parents) if folder.exists())
    is_open = all(folder.stat().st_mode & stat.S_IXOTH for folder in existing)
    if os.geteuid() or (is_open and PLAIN_PATH.fullmatch(str(cache))):
        return cache / "relocated"
    return SYSTEM_CACHE / digest(str(cache))[:12]


def fill_once(
    entry: Path, fill: Callable[[Path], object], *, mark: Path | None = None, resumes: bool = False
) -> Path:
    """Give an entry of the cache. If it is missing, one process makes it while the others wait.

    `fill` makes the file or folder at the path that it is given, which becomes `entry` once it is whole.
    An entry into which its own path is written cannot be renamed: give it a `mark`, and it is filled in
    place and whole once the mark exists. What an interrupted fill left is removed, unless it `resumes`.
    """
    published = mark or entry
    if published.exists():
        return entry
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{entry}.lock"):
        if published.exists():
            return entry
        unfinished = entry if mark else Path(f"{entry}.partial")
        if not resumes:
            remove_tree(unfinished)
        fill(unfinished)
        if mark:
            mark.touch()
        else:
            unfinished.rename(entry)
    return entry


@dataclass(frozen=True)
class Part:
    name: str
    holds: str
    bytes: int


def _folder(name: str) -> Path:
    return relocated_folder() if name == "relocated" else cache_folder() / name


def parts() -> list[Part]:
    """List the cache's parts with their sizes. A file that is linked into two parts counts in the first."""
    seen: set[int] = set()
    found = []
    for name, holds in PARTS.items():
        if (folder := _folder(name)).exists():
            sizes = {status.st_ino: status.st_size for status in (path.lstat() for path in folder.rglob("*"))}
            found.append(Part(name, holds, sum(sizes[inode] for inode in sizes.keys() - seen)))
            seen |= sizes.keys()
    return found


def remove(names: Iterable[str]) -> None:
    for lock in scratch_folder().glob("*.lock"):
        try:
            with FileLock(lock, blocking=False):
                pass
        except Timeout:
            raise CannotProceed("A run is using the cache.", "Wait for it, or stop it.") from None
    # Moved away first, so that an interrupted removal leaves no half of a toolchain that counts as installed.
    for folder in map(_folder, names):
        doomed = folder.with_name(".benchseal-removing")
        remove_tree(doomed)
        if folder.exists():
            remove_tree(folder.rename(doomed))
