"""Tell what used up the disk: a command that passed its quota, or a machine whose disk is full."""

import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

from benchseal.errors import MachineFault
from benchseal_runners.host.disk import MIN_FREE_BYTES, can_allocate, has_room
from benchseal_runners.sandbox.backend import Command
from benchseal_runners.sandbox.folder import Space, TaskFolder

QUOTA = Space(size=400 * 2**20, files=20_000)
"""What one task's tests may keep on the host's disk."""
OVER_QUOTA = 153
"""The exit code of a command that passed its quota: a shell's for SIGXFSZ, "file too large"."""

_NO_SPACE = re.compile(rb"no space left on device", re.IGNORECASE)
_USERS_QUOTA = re.compile(rb"quota exceeded", re.IGNORECASE)


def with_file_limit(command: Command, quota: Space) -> Command:
    """Have the kernel cap each file too, which holds between two looks and for a file without a name."""
    script = f'ulimit -f {quota.size // 1024}; exec "$@"'
    return replace(command, argv=("/bin/bash", "--norc", "-c", script, "quota", *command.argv))


def quota_notice(quota: Space) -> bytes:
    return f"\nbenchseal: the tests failed, because their folder passed its quota of {quota}.\n".encode()


@dataclass
class SpaceWatch:
    """Looks at a running command's writable folders, and at the disks that hold them."""

    folders: list[Path]
    quota: Space | None
    scratch: Path
    """A folder of benchseal's own, on the task's disk."""
    is_over_quota: bool = False
    seconds_a_look: float = 0
    """The CPU time that the last look took."""
    _full: Path | None = None
    _was_low_on_space: bool = False
    _used: Space = Space()  # noqa: RUF009

    def look(self) -> bool:
        """Measure once more, and say whether the command may go on."""
        began = time.thread_time()
        if self.quota:
            self._used = Space()
            for folder in self.folders:
                self._used += TaskFolder(folder, "").usage(self.quota)
            self.is_over_quota |= self._used.exceeds(self.quota)
        left = (self.quota or QUOTA) - self._used
        for folder in self.folders:
            if not has_room(folder):
                self._full = folder
            self._was_low_on_space |= not has_room(folder, left.size, left.files)
        self.seconds_a_look = time.thread_time() - began
        return not (self.is_over_quota or self._full)

    def refuse_a_full_disk(self, output: bytes) -> None:
        """Raise `MachineFault` if the disk failed a command that kept to its quota.

        A tool may fill the disk and clean up between two looks, so its own word counts too, but only if
        the disk lacked room for the quota. On a disk with that room, nothing that is printed matters.
        """
        if self.is_over_quota:
            return
        quota = self.quota or QUOTA
        wanted = (quota - self._used).size if _USERS_QUOTA.search(output) else 0
        ran_out = self._was_low_on_space and _NO_SPACE.search(output)
        if self._full or ran_out or not can_allocate(self.scratch, max(wanted, MIN_FREE_BYTES)):
            place = self._full if self._full and not self._full.is_relative_to(self.scratch) else self.scratch
            raise MachineFault(
                f"The disk that holds {place.parent} is full, so nothing was scored.",
                f"Free some space there: each task that runs at once may need {quota}.",
            )
