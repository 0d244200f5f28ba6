"""The logs and diffs of a task that failed, short enough for a comment on a pull request."""

from collections.abc import Iterator, Mapping

from benchseal.analysis.blocks import Block, Code, Diff
from benchseal.analysis.transcripts import AnyEvidence

MAX_LINES = 30
MAX_CHARACTERS = 3000


def excerpts(evidence: AnyEvidence, unit: str, titles: Mapping[str, str]) -> Iterator[Block]:
    """Quote a unit's attachments, given with their titles: the start of a diff, and the end of a log."""
    entry = evidence.units[unit]
    for name, title in titles.items():
        data = evidence.attachment(entry, name)
        if data is None:
            yield f"{title}: withheld."
            continue
        text = data.decode(errors="replace").strip("\n")
        if not text:
            yield f"{title}: empty."
            continue
        is_diff = name.endswith(".diff")
        lines = text.split("\n")
        if is_diff:
            shown = "\n".join(lines[:MAX_LINES])[:MAX_CHARACTERS]
        else:
            shown = "\n".join(lines[-MAX_LINES:])[-MAX_CHARACTERS:]
        if shown == text:
            yield f"{title}:"
        else:
            part = "start" if is_diff else "end"
            yield f"{title}, the {part} of {evidence.attachment_path(entry, name)}:"
        yield Diff(shown) if is_diff else Code(shown)
