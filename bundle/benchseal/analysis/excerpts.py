"""The logs and diffs of the tasks that were lost, short enough for a comment on a pull request."""

from collections.abc import Iterator

from benchseal.analysis.blocks import Block, Code, Diff, Heading
from benchseal.analysis.records import Comparison
from benchseal.analysis.sides import Side
from benchseal.analysis.view import AnyView
from benchseal.format.text import counted

MAX_TASKS = 5
MAX_LINES = 30
MAX_CHARACTERS = 3000


def failure_blocks(comparison: Comparison, before: Side, after: Side) -> Iterator[Block]:
    """Show why each lost task failed. The evidence of `after` must still be open."""
    lost = []
    for runner, found in comparison.runners.items():
        view = after.like(before.runners[runner])
        if view and view.failure_files:
            lost += [(view, task) for task in found.lost]
    for view, task in lost[:MAX_TASKS]:
        yield Heading(f"Why {task} fails")
        yield from _files(view, task)
    if len(lost) > MAX_TASKS:
        yield f"The logs of {counted(len(lost) - MAX_TASKS, 'more lost task')} are in {after.source.name}."


def _files(view: AnyView, task: str) -> Iterator[Block]:
    entry = view.evidence.units[view.units_by_task()[task]]
    for name, title in view.failure_files.items():
        data = view.evidence.attachment(entry, name)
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
            yield f"{title}, the {part} of {view.evidence.attachment_path(entry, name)}:"
        yield Diff(shown) if is_diff else Code(shown)
