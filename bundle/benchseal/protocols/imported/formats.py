"""The formats that can be imported, and one evaluation out of all that a reader finds."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from benchseal.errors import BadEvidence
from benchseal.protocols.imported import aider, inspect_ai, lm_eval, swe_bench, table
from benchseal.protocols.imported.originals import Originals, check_count
from benchseal.protocols.imported.results import Results, Text
from benchseal.protocols.imported.table import Columns

Format = Literal["inspect", "lm-eval", "aider", "swe-bench", "table"]

TITLES: dict[Format, str] = {
    "inspect": "Inspect AI",
    "lm-eval": "lm-eval",
    "aider": "Aider's benchmark",
    "swe-bench": "SWE-bench",
    "table": "a table",
}
_FOR_DISPLAY = {"aider": aider.FOR_DISPLAY, "swe-bench": swe_bench.FOR_DISPLAY}
_HARNESSES = {"inspect": inspect_ai, "lm-eval": lm_eval, "aider": aider, "swe-bench": swe_bench}


def is_for_display(format: Format, name: str) -> bool:
    """Say whether no number rests on this file."""
    return any(name.endswith(f"/{file}") for file in _FOR_DISPLAY.get(format, ()))


def read(format: Format, originals: Originals, columns: Columns | None = None) -> Results:
    """The results in these files. They must be those of one model, with each task once."""
    parts = (
        table.read(originals, _given(columns)) if format == "table" else _HARNESSES[format].read(originals)
    )
    if not parts:
        raise BadEvidence("None of these files holds results.")
    first = parts[0]
    sources: dict[str, str] = {}
    for part in parts:
        for task in part.tasks:
            if task.name in sources:
                raise BadEvidence(
                    f"Both {sources[task.name]} and {part.source} hold results of the task {task.name}.",
                    "Import each as a run of its own, by its file; `benchseal compare` then pairs them.",
                )
            sources[task.name] = part.source
        if part.model != first.model:
            raise BadEvidence(
                f"{first.source} is of the model {first.model}, but {part.source} is of {part.model}.",
                "Import each model's files as a run of its own.",
            )
    tasks = [task for part in parts for task in part.tasks]
    check_count(sum(len(task.samples) for task in tasks), "This evaluation")
    return replace(
        first,
        tasks=tasks,
        numbers=[number for part in parts for number in part.numbers],
        version=", ".join(sorted({part.version for part in parts if part.version})) or None,
        started=min((part.started for part in parts if part.started), default=None),
        groups={name: members for part in parts for name, members in part.groups.items()},
        is_subset=any(part.is_subset for part in parts),
        settings={key: value for part in parts for key, value in part.settings.items()},
    )


def texts(format: Format, originals: Originals, columns: Columns | None = None) -> Iterator[Text]:
    """Each sample's input, output and the like, from files that `read` has accepted."""
    if format == "table":
        yield from table.texts(originals, _given(columns))
    else:
        yield from _HARNESSES[format].texts(originals)


def _given(columns: Columns | None) -> Columns:
    if columns is None:
        raise BadEvidence("A table cannot be read without the names of its columns.")
    return columns
