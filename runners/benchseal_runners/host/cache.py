"""What the cache holds. Only our own entries are ever removed: BENCHSEAL_CACHE may be a shared folder."""

import os
import re
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from benchseal.errors import CannotProceed
from benchseal.format.records import digest
from benchseal.locations import cache_folder
from benchseal_runners.host.disk import remove_tree

_HASH = "[0-9a-f]"


@dataclass(frozen=True)
class Layout:
    """How to tell benchseal's entries in one part of the cache from a user's files beside them."""

    holds: str
    entry: str
    """The pattern of an entry's path in the part."""
    is_locked: bool = True
    """Whether an entry counts only if the lock that was taken to fill it lies beside it."""


_TO_INSTALL = "packages, needed only to install"
PARTS = {
    "toolchains": Layout("compilers, libraries, build caches and the sandbox's root", rf".+-{_HASH}{{12}}"),
    "relocated": Layout(
        "the toolchains again, mostly as hard links, for the sandboxes landlock and none",
        rf"[a-z].*-{_HASH}{{12}}",
        is_locked=False,
    ),
    "aider": Layout("Aider's environments", rf"{_HASH}{{12}}"),
    "corpora": Layout("task corpora", rf"{_HASH}{{12}}"),
    "downloads": Layout("pinned data sets and other files", rf"{_HASH}{{16}}/.+?"),
    "models": Layout("the models of model.serve", rf".+-{_HASH}{{8}}"),
    "conda-packages": Layout(_TO_INSTALL, r".+-.+-.+?"),
    "conda-index": Layout(
        "an index, needed only to write a lock", rf"{_HASH}{{8}}\.[\w.]+|shards-v\d+", False
    ),
    "pip-packages": Layout(
        _TO_INSTALL, r"(archive|builds|files|git|interpreter|sdists|simple|wheels)-v\d+", False
    ),
    "npm-packages": Layout(_TO_INSTALL, "_cacache|_logs", is_locked=False),
    "cargo-packages": Layout(_TO_INSTALL, r"registry/(cache|index|src)", is_locked=False),
    "scratch": Layout(
        "the folders of tasks that are running", rf"{_HASH}{{12}}\.(?:session|lock)", is_locked=False
    ),
    "authorship": Layout("unfinished checks of authorship", rf"{_HASH}{{32}}\.json", is_locked=False),
    "selfchecks": Layout(
        "passing self-checks, to carry into later runs", rf"{_HASH}{{16}}/({_HASH}{{12}}|lock)", False
    ),
    "layers": Layout(
        "past contents of your layers, for compare; they cannot be fetched again", rf"{_HASH}{{64}}", False
    ),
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


def _entries(name: str) -> list[Path]:
    """List what benchseal put into a part, each entry before its lock."""
    layout, folder = PARTS[name], _folder(name)
    if folder.is_relative_to(SYSTEM_CACHE) and name == "relocated":
        return list(folder.glob("*"))
    entries = []
    for path in folder.glob("*/*" if "/" in layout.entry else "*"):
        named = re.fullmatch(rf"({layout.entry})(\.lock|\.partial)?", path.relative_to(folder).as_posix())
        if named and (not layout.is_locked or (folder / f"{named[1]}.lock").is_file()):
            entries.append(path)
    return sorted(entries, key=lambda path: path.suffix == ".lock")


def parts() -> list[Part]:
    """List the cache's parts with their sizes. A file that is linked into two parts counts in the first."""
    seen: set[int] = set()
    present = []
    for name, layout in PARTS.items():
        if entries := _entries(name):
            paths = (path for entry in entries for path in (entry, *entry.rglob("*")))
            sizes = {status.st_ino: status.st_size for status in map(Path.lstat, paths)}
            present.append(Part(name, layout.holds, sum(sizes[inode] for inode in sizes.keys() - seen)))
            seen |= sizes.keys()
    return present


def remove(names: Iterable[str]) -> list[str]:
    """Remove benchseal's entries from these parts, and name the parts that had any."""
    for session in _entries("scratch"):
        try:
            with FileLock(session.with_suffix(".lock"), blocking=False):
                pass
        except Timeout:
            raise CannotProceed("A run is using the cache.", "Wait for it, or stop it.") from None
    cleaned = []
    for name in names:
        folder, entries = _folder(name), _entries(name)
        # Moved away first, so that an interruption leaves no half of a toolchain that counts as installed.
        doomed = folder / ".benchseal-removing"
        remove_tree(doomed)
        for entry in entries:
            remove_tree(entry.rename(doomed))
        if entries:
            cleaned.append(name)
            for emptied in (*{entry.parent for entry in entries}, folder):
                with suppress(OSError):
                    emptied.rmdir()
    return cleaned
