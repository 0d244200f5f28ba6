"""The plots and configs that a course's `attachments` seal with a run."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from benchseal_runners.course.launch import Launch

MAX_FILES = 100
MAX_BYTES = 16 * 2**20


@dataclass
class Attached:
    files: dict[str, str | bytes] = field(default_factory=dict)
    """Text is given as text, so that secrets and home paths are taken out of it."""
    unwritten: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def attached(launch: Launch, written: Collection[Path]) -> Attached:
    """Read the files that match. A picture that this try did not draw is an earlier run's, and left out."""
    result = Attached()
    for template in launch.lesson.attachments:
        paths = [path for path in launch.files(template) if path in written or not is_picture(path)]
        if not paths:
            result.remarks.append(f"it wrote no {template} to attach")
        for path in paths:
            name = launch.shown(path)
            if len(result.files) == MAX_FILES:
                result.remarks.append(f"only the first {MAX_FILES} files are attached")
                return result
            if path.stat().st_size > MAX_BYTES:
                result.remarks.append(f"{name} is not attached: the limit is {MAX_BYTES // 2**20} MiB")
            elif name not in result.files:
                result.files[name] = _content(path)
                if path not in written:
                    result.unwritten.append(name)
    return result


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".pdf")


def _content(path: Path) -> str | bytes:
    data = path.read_bytes()
    try:
        return data if b"\0" in data or path.suffix.lower() == ".pdf" else data.decode()
    except UnicodeDecodeError:
        return data
