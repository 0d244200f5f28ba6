"""The placeholders in a course's commands and globs."""

import glob
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

SCRIPT_PLACEHOLDERS = ("script", "dir", "name", "stem", "module", "variant")
RUN_PLACEHOLDERS = (*SCRIPT_PLACEHOLDERS, "python", "seed", "device", "run", "out", "previous")

# Only a word in braces counts, so that JSON in an argument needs no escaping.
_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|\{(\w+)\}")


def placeholders(templates: Iterable[str]) -> set[str]:
    return {name for template in templates for _, name in _PLACEHOLDER.findall(template) if name}


def fill(template: str, values: Mapping[str, str]) -> str:
    """Fill a template's placeholders.

    `{{word}}` gives `{word}`. A value is never read for placeholders of its own.
    """
    return _PLACEHOLDER.sub(lambda found: found[1] or values[found[2]], template)


def script_values(script: PurePosixPath, folder_name: str, variant: str | None) -> dict[str, str]:
    """Give the placeholders' values for one script.

    `script` is relative to the folder from which the template is read.
    """
    path = str(script)
    return {
        "script": f"./{path}" if path.startswith("-") else path,
        "dir": str(script.parent),
        "name": folder_name,
        "stem": script.stem,
        "module": ".".join(script.with_suffix("").parts),
        "variant": variant or "",
    }


def fill_glob(template: str, values: Mapping[str, str]) -> str:
    """Fill a glob's placeholders. A bracket or star in a value is part of a name, not a wildcard."""
    return fill(template, {name: glob.escape(value) for name, value in values.items()})


def matching(base: Path, pattern: str) -> list[Path]:
    """List the files that match a glob. As in a shell, a wildcard skips hidden names such as `.venv`."""
    # Path.glob takes no absolute pattern.
    found = {base / name for name in glob.glob(pattern, root_dir=base, recursive=True)}  # noqa: PTH207
    return sorted(path for path in found if path.is_file())
