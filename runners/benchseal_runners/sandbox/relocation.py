"""Stand in for mounts where a back end cannot make any.

A command uses real paths. They are written into its arguments and variables, and taken out of its output.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.locations import cache_folder
from benchseal_runners.host.cache import PLAIN_PATH, fill_once, relocated_folder
from benchseal_runners.host.conda import open_to_all
from benchseal_runners.sandbox.backend import Command

LINKS_DESCRIPTOR = 200
"""Each command inherits this descriptor, of a folder with a link to each of its mounts."""


@dataclass(frozen=True)
class Layout:
    """One command at real paths."""

    line: list[str]
    readable: list[Path]
    writable: list[Path]
    private: Path
    """Holds its /tmp and its links. The command must inherit it as `LINKS_DESCRIPTOR`."""
    as_inside: Callable[[str], str]


def lay_out(command: Command, scratch: Path, system: Mapping[str, Path]) -> Layout:
    """Find the real path of each of a command's mounts, and of the `system` folders that it may also read."""
    private = Path(tempfile.mkdtemp(dir=scratch))
    (private / "tmp").mkdir()
    mounts = command.every_mount
    readable = {one.inside: relocated(one.host, one.inside) for one in mounts if not one.writable} | {
        **system
    }
    writable = {one.inside: one.host for one in mounts if one.writable} | {"/tmp": private / "tmp"}
    places = readable | writable
    for inside, place in places.items():
        (private / _link_name(inside)).symlink_to(place)
    rename = _renaming({inside: str(place) for inside, place in places.items()})
    return Layout(
        list(map(rename, command.line)),
        list(readable.values()),
        list(writable.values()),
        private,
        _renaming(_names_inside(command, places)),
    )


def _names_inside(command: Command, places: Mapping[str, Path]) -> dict[str, str]:
    """Map each real path that a tool may print, whole or from the task's folder, to a mount's path."""
    names = {str(command.folder.path.parent): str(Path(command.folder.inside).parent)}
    for inside, place in places.items():
        names |= {str(place): inside, str(place.resolve()): inside}
        if inside != command.folder.inside:
            upwards = os.path.relpath(place.resolve(), command.folder.path)
            names[upwards] = os.path.relpath(inside, command.folder.inside)
    return names


def _renaming(names: Mapping[str, str]) -> Callable[[str], str]:
    """Make a function that replaces these paths in a text, where one stands whole or starts a longer one."""
    alternatives = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    # A path may follow a colour code, a compiler's option or a URL's scheme.
    before = r"(?:(?<![\w./-])|(?<=\[\dm)|(?<=\[\d\dm)|(?<=\[K)|(?<= -[IL])|(?<=file://))"
    pattern = re.compile(rf"{before}(?:{alternatives})(?![\w-]|\.\w)")
    return lambda text: pattern.sub(lambda found: names[found[0]], text)


def _link_name(inside: str) -> str:
    return inside.replace("/", "_")


def own_mount(inside: str) -> str:
    """Give one fixed path that leads each command to its own mount, for a file that many commands share."""
    return f"/proc/self/fd/{LINKS_DESCRIPTOR}/{_link_name(inside)}"


def require_a_plain_path() -> None:
    """Refuse a cache whose path would break the scripts and `#!` lines into which it is written."""
    if not PLAIN_PATH.fullmatch(str(relocated_folder())):
        raise CannotProceed(
            f"This sandbox cannot use {cache_folder()}: a path with a space or sign would break its scripts.",
            "Set BENCHSEAL_CACHE to a path of letters, digits and ._+- only.",
        )


def open_folder(folder: Path) -> None:
    """Make a folder and its missing parents, open to every user whatever the umask."""
    if not folder.exists():
        open_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)


def relocated(host: Path, inside: str | None) -> Path:
    """Give a copy of a folder of the cache in which text files name the copy in place of `inside`.

    It is made once, of hard links if it is on the cache's disk. Any other folder is used where it is.
    """
    home = relocated_folder()
    if host.is_relative_to(home) or not host.is_relative_to(cache_folder()):
        return host
    copy = home / "-".join(host.relative_to(cache_folder()).parts)

    def fill(unfinished: Path) -> None:
        shutil.copytree(host, unfinished, symlinks=True, copy_function=_link_or_copy)
        if inside:
            _rewrite(unfinished, inside, copy)
        open_to_all(unfinished)

    open_folder(home)
    return fill_once(copy, fill)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _rewrite(folder: Path, inside: str, place: Path) -> None:
    search = subprocess.run(
        ["grep", "-rlIFZ", "--", inside, folder], capture_output=True, env={"LC_ALL": "C"}
    )
    if search.returncode > 1:
        raise CannotProceed(f"{folder} could not be read: {search.stderr.decode(errors='replace')[:400]}")
    for name in search.stdout.split(b"\0")[:-1]:
        path = Path(os.fsdecode(name))
        data, mode = path.read_bytes(), path.stat().st_mode
        path.unlink()  # It may be a hard link to the original.
        path.write_bytes(data.replace(inside.encode(), bytes(place)))
        path.chmod(mode)
