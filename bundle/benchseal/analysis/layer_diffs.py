"""The diff of each changed layer file, from the copies that runs leave in this machine's cache."""

import difflib

from msgspec.structs import replace

from benchseal.analysis.records import Comparison, LayerFile
from benchseal.locations import layer_file
from benchseal.sealing.redaction import Redactor


def _lines(sha256: str | None) -> list[str] | None:
    if sha256 is None:
        return []
    path = layer_file(sha256)
    return path.read_text("utf-8-sig", errors="replace").splitlines() if path.is_file() else None


def _with_diff(file: LayerFile) -> LayerFile:
    before, after = _lines(file.before), _lines(file.after)
    if before is None or after is None:
        return file
    lines = difflib.unified_diff(before, after, f"before/{file.file}", f"after/{file.file}", lineterm="")
    return replace(file, diff=Redactor().text("\n".join(lines)) or "(only its line ends or encoding differ)")


def with_layer_diffs(comparison: Comparison) -> Comparison:
    """Add the diff of each changed harness file, or a warning where this machine has no copy of it."""
    files = tuple(map(_with_diff, comparison.layer_files))
    absent = (
        f"No diff of {file.file}: it was run on another machine or cache." for file in files if not file.diff
    )
    return replace(comparison, layer_files=files, warnings=(*comparison.warnings, *absent))
