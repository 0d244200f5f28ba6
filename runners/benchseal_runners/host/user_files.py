"""Text files that users write."""

import tomllib
from pathlib import Path
from typing import Any

from benchseal.errors import CannotProceed


def read_text(path: Path) -> str:
    """Read UTF-8 text, with or without a byte-order mark, with any line ends."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise CannotProceed(f"{path} is not UTF-8 text ({error.reason}).", "Save it as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise CannotProceed(
            f"{path} is not valid TOML: {error}.",
            "Text needs straight quotes around it, and a backslash needs 'single' ones.",
        ) from None
