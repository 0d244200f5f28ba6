"""The order of the tasks, and those that go first as a preflight."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.protocols.polyglot.deviations import fixed_order
from benchseal.protocols.shared.corpus import language_of
from benchseal_runners.host.user_files import read_text

MAX_FILE_BYTES = 2**22


def chosen_order(file: str | None, selected: Collection[str], known: Collection[str]) -> tuple[str, ...]:
    """Give the tasks' order: the fixed one, or that of the user's file.

    A file may list tasks that are not selected, so that one file serves every subset.
    """
    if file is None:
        return fixed_order(selected)
    path = Path(file).expanduser()
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise CannotProceed(
            f"polyglot.order names {path}, which is no file of at most {MAX_FILE_BYTES >> 20} MiB.",
            "Paths start from the current folder.",
        )
    lines: dict[str, int] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not (task := line.partition("#")[0].strip()):
            continue
        if task not in known:
            raise CannotProceed(
                f"{path}, line {number}: the corpus has no task {task[:100]!r}.",
                "Write one task a line, as language/name.",
            )
        if lines.setdefault(task, number) != number:
            raise CannotProceed(f"{path}, line {number}: {task} is on line {lines[task]} already.")
    if missing := [task for task in selected if task not in lines]:
        raise CannotProceed(
            f"{path} lacks {len(missing)} of the selected tasks, such as {missing[0]}.",
            "List them all, or select fewer with polyglot.tasks.",
        )
    return tuple(task for task in lines if task in selected)


def preflight_of(order: Sequence[str], count: int) -> tuple[str, ...]:
    """Pick the preflight's tasks, in as many languages as possible.

    They come from the end of the order, so that no server still has them cached when they are scored.
    """
    seen: Counter[str] = Counter()
    turn = {}
    for task in reversed(order):
        turn[task] = seen[language_of(task)]
        seen[language_of(task)] += 1
    return tuple(sorted(turn, key=turn.__getitem__)[:count]) if len(order) > count else ()
