"""A task's folder, in which the code under test may have left links, pipes and locked folders."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal_runners.host.disk import remove_tree

READ_LIMIT = 16 * 2**20
DEEPEST = 64


@dataclass(frozen=True)
class Space:
    """An amount of disk: bytes, and inodes."""

    size: int = 0
    files: int = 0

    def __add__(self, other: "Space") -> "Space":
        return Space(self.size + other.size, self.files + other.files)

    def __sub__(self, other: "Space") -> "Space":
        return Space(self.size - other.size, self.files - other.files)

    def exceeds(self, limit: "Space") -> bool:
        return self.size >= limit.size or self.files > limit.files

    def __str__(self) -> str:
        return f"{self.size // 2**20} MiB and {self.files:,} files"


def is_relative_name(name: str) -> bool:
    """Whether a path, with forward slashes, stays within the folder from which it starts."""
    parts = name.encode(errors="replace").split(b"/")
    return all(part not in (b"", b".", b"..") and b"\0" not in part and len(part) < 256 for part in parts)


def _hold(name: Path | str, parent: int | None, kind: int, access: int) -> int | None:
    """A descriptor of what is there now, if it is of that kind. No later swap can redirect it."""
    try:
        held = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
    except FileNotFoundError:
        return None
    mode = os.fstat(held).st_mode
    if stat.S_IFMT(mode) != kind:
        os.close(held)
        return None
    if mode & access != access:
        _path(held).chmod(stat.S_IMODE(mode) | access)
    return held


def _path(held: int) -> Path:
    return Path(f"/proc/self/fd/{held}")


def _clear(name: str, parent: int) -> None:
    try:
        os.unlink(name, dir_fd=parent)
    except IsADirectoryError:
        remove_tree(_path(parent) / name, parent)
    except FileNotFoundError:
        pass


@dataclass(frozen=True)
class TaskFolder:
    """The folder in which a task's commands run.

    Once code has run in it, use these methods and not `path`: they follow no link.
    """

    path: Path
    inside: str
    _written: dict[str, tuple[bytes, bool]] = field(default_factory=dict, compare=False, repr=False)

    @contextmanager
    def _descend(self, parts: list[str], *, make: bool = False) -> Iterator[int | None]:
        held = _hold(self.path, None, stat.S_IFDIR, stat.S_IRWXU)
        try:
            for part in parts:
                if held is None:
                    break
                inner = _hold(part, held, stat.S_IFDIR, stat.S_IRWXU)
                if inner is None and make:
                    _clear(part, held)
                    os.mkdir(part, dir_fd=held)
                    inner = _hold(part, held, stat.S_IFDIR, stat.S_IRWXU)
                outer, held = held, inner
                os.close(outer)
            yield held
        finally:
            if held is not None:
                os.close(held)

    def _split(self, name: str) -> list[str]:
        if not is_relative_name(name):
            raise CannotProceed(f"{name!r} is not a path within the task's folder.")
        return name.split("/")

    def write(self, name: str, data: bytes, executable: bool = False) -> None:
        """Write a file. Whatever is in the way is replaced, never written through."""
        *folders, last = self._split(name)
        with self._descend(folders, make=True) as parent:
            if parent is None:
                raise CannotProceed(f"{name} could not be written: its folder in {self.path} is gone.")
            _clear(last, parent)
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with os.fdopen(os.open(last, flags, 0o755 if executable else 0o644, dir_fd=parent), "wb") as file:
                file.write(data)
        for depth in range(len(folders)):
            self._written.pop("/".join(folders[: depth + 1]), None)
        self._forget(name)
        self._written[name] = data, executable

    def _forget(self, name: str) -> None:
        """Keep `reset` from writing this file again, or any within this folder."""
        for written in [path for path in self._written if f"{path}/".startswith(f"{name}/")]:
            del self._written[written]

    def read(self, name: str, limit: int = READ_LIMIT) -> bytes | None:
        """Read a file; None unless it is a regular one of at most `limit` bytes, reached through no link."""
        *folders, last = self._split(name)
        with self._descend(folders) as parent:
            if parent is None or (held := _hold(last, parent, stat.S_IFREG, stat.S_IRUSR)) is None:
                return None
        try:
            if (size := os.fstat(held).st_size) > limit:
                return None
            with _path(held).open("rb") as file:
                return file.read(size)
        finally:
            os.close(held)

    def remove(self, name: str) -> None:
        *folders, last = self._split(name)
        with self._descend(folders) as parent:
            if parent is not None:
                _clear(last, parent)
        self._forget(name)

    def reset(self) -> None:
        """Empty the folder of all that commands left in it. What `write` put there is written again."""
        remove_tree(self.path)
        self.path.mkdir()
        self.path.chmod(0o755)
        for name, (data, executable) in list(self._written.items()):
            self.write(name, data, executable)

    def usage(self, limit: Space) -> Space:
        """What the folder holds, even while a command changes it. Counting stops once it passes `limit`.

        A file counts by its length or its blocks, whichever is more, and hard links count once.
        Folders nested deeper than `DEEPEST` are not searched, and count as the whole limit.
        """
        sizes: dict[int, int] = {}
        files = 0
        pending: list[list[str]] = [[]]
        while pending and files <= limit.files:
            parts = pending.pop()
            if len(parts) > DEEPEST:
                return limit
            with suppress(FileNotFoundError, PermissionError), self._descend(parts) as held:
                if held is None:
                    continue
                with os.scandir(_path(held)) as listing:
                    for entry in islice(listing, limit.files + 1):
                        files += 1
                        with suppress(FileNotFoundError):
                            status = entry.stat(follow_symlinks=False)
                            sizes[status.st_ino] = max(status.st_size, 512 * status.st_blocks)
                            if stat.S_ISDIR(status.st_mode):
                                pending.append([*parts, entry.name])
        return Space(sum(sizes.values()), files)

    def names(self, under: str = "") -> list[str]:
        """The regular files, down to `DEEPEST` folders, by their paths from the top."""
        found = []
        pending = [self._split(under) if under else []]
        while pending:
            parts = pending.pop()
            with self._descend(parts) as held, suppress(FileNotFoundError):
                for entry in () if held is None else list(os.scandir(_path(held))):
                    if entry.is_file(follow_symlinks=False):
                        found.append("/".join([*parts, entry.name]))
                    elif entry.is_dir(follow_symlinks=False) and len(parts) < DEEPEST:
                        pending.append([*parts, entry.name])
        return sorted(found)
