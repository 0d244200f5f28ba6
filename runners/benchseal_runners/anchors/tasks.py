"""Read the folders of `anchors.dir`."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from benchseal.errors import CannotProceed
from benchseal.format.files import is_litter
from benchseal.protocols.anchors import AnchorTask
from benchseal_runners.host.user_files import read_toml

TASK_FILE = "task.toml"

_Command = Annotated[str, msgspec.Meta(pattern=r"\S")]


class _TaskFile(msgspec.Struct, forbid_unknown_fields=True):
    command: _Command
    check: _Command
    timeout: Annotated[float, msgspec.Meta(gt=0, le=7 * 24 * 3600)] = 600
    outage_exit_code: Annotated[int, msgspec.Meta(ge=1, le=255)] | None = None


@dataclass(frozen=True)
class AnchorFolder:
    path: Path
    task: AnchorTask
    outage_exit_code: int | None
    """With this, the command says that the agent could not work at all."""


def task_folders(folder: Path) -> dict[str, Path]:
    """List the folders in `anchors.dir` that are tasks, by name."""
    return {
        unicodedata.normalize("NFC", path.name): path
        for path in sorted(folder.glob("*"))
        if path.is_dir() and not path.name.startswith((".", "__")) and not is_litter(path.name)
    }


def load_tasks(folder: Path, only: Sequence[str] | None) -> dict[str, AnchorFolder]:
    """Read the anchor tasks in a folder.

    A folder without a task file is an error, so that a misspelt one cannot drop a task unseen.
    """
    found = task_folders(folder)
    if not found:
        raise CannotProceed(
            f"anchors.dir names {folder}, which holds no task.",
            f"Give each task a folder there, with a {TASK_FILE} that sets command and check.",
        )
    if unknown := sorted(set(only or ()) - set(found)):
        raise CannotProceed(f"{folder} has no task {unknown[0]}.", f"It has: {', '.join(found)}.")
    return {name: _read(path) for name, path in found.items() if only is None or name in only}


def _read(folder: Path) -> AnchorFolder:
    path = folder / TASK_FILE
    if not path.is_file():
        raise CannotProceed(
            f"{folder} has no {TASK_FILE}.", "Add one, or move that folder out of anchors.dir."
        )
    try:
        written = msgspec.convert(read_toml(path), _TaskFile)
    except msgspec.ValidationError as error:
        raise CannotProceed(
            f"{path}: {error}.",
            "A task sets command and check, as text. It may set timeout, in seconds, and outage_exit_code.",
        ) from None
    task = AnchorTask(written.command, written.check, round(written.timeout * 1000))
    return AnchorFolder(folder, task, written.outage_exit_code)
