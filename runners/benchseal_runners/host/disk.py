"""Tell whether a disk is full or cannot be written. Either is the machine's fault, and is never scored."""

import errno
import os
import subprocess
import tempfile
from pathlib import Path

from benchseal.errors import CannotProceed

MIN_FREE_BYTES = 8 * 2**20
MIN_FREE_FILES = 100
"""With less room than either, a disk counts as full: tools delete what they could not finish writing."""

WRITABLE_CACHE = "Make the cache writable, or set BENCHSEAL_CACHE to a folder that is."


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.resolve().parents) if path.exists())


def has_room(folder: Path, size: int = MIN_FREE_BYTES, files: int = MIN_FREE_FILES) -> bool:
    """Whether the disk reports that many free bytes and inodes. Some file systems count no inodes."""
    disk = os.statvfs(nearest_existing(folder))
    has_inodes = not disk.f_files or disk.f_favail >= files
    return has_inodes and disk.f_bavail * disk.f_frsize >= size


def can_allocate(folder: Path, size: int = MIN_FREE_BYTES) -> bool:
    """Whether a file of that size can really be written. A user's disk quota shows only in this way."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            os.posix_fallocate(file.fileno(), 0, size)
    except OSError as error:
        return error.errno not in (errno.ENOSPC, errno.EDQUOT)
    return True


def require_room(*folders: Path) -> None:
    """Raise `CannotProceed` if the disk of one of these folders is full."""
    for folder in map(nearest_existing, folders):
        if not (has_room(folder) and can_allocate(folder)):
            raise CannotProceed(
                f"The disk that holds {folder} is full, so nothing was scored.",
                "Free some space there; `df -h` and `df -i` show what is left.",
            )


def require_writable(folder: Path, next_step: str) -> None:
    """Raise `CannotProceed` unless a file can be made in the folder, or where the folder would be made."""
    try:
        tempfile.TemporaryFile(dir=nearest_existing(folder)).close()
    except OSError as error:
        raise CannotProceed(f"{folder} cannot be written: {error.strerror}.", next_step) from None


def remove_tree(path: Path | str, *descriptors: int) -> None:
    """Remove a folder and all that it holds.

    Unlike `shutil.rmtree`, rm manages any depth. Neither it nor chmod follows a link within.
    """
    for command in (["rm", "-rf"], ["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
        done = subprocess.run([*command, "--", path], capture_output=True, pass_fds=descriptors)
        if command[0] == "rm" and done.returncode == 0:
            return
    raise CannotProceed(f"{path} could not be removed: {done.stderr.decode(errors='replace')[:400]}")
