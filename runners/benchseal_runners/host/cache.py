"""What the cache holds. Only these parts are ever removed, since BENCHSEAL_CACHE may name a shared folder."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from benchseal.errors import CannotProceed
from benchseal.locations import cache_folder
from benchseal_runners.sandbox.folder import remove_tree
from benchseal_runners.sandbox.relocation import relocated_folder
from benchseal_runners.sandbox.scratch import scratch_folder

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
