"""The formats that can be imported, and one evaluation out of all that a reader finds."""

from collections.abc import Sequence
from dataclasses import replace

from benchseal.errors import BadEvidence, NeedsUpgrade
from benchseal.protocols.imported import aider, evalplus, harbor, inspect_ai, lm_eval, swe_bench, table
from benchseal.protocols.imported.format import Format
from benchseal.protocols.imported.originals import check_count
from benchseal.protocols.imported.results import Results

FORMATS: dict[str, Format] = {
    "inspect": inspect_ai.FORMAT,
    "lm-eval": lm_eval.FORMAT,
    "harbor": harbor.FORMAT,
    "evalplus": evalplus.FORMAT,
    "aider": aider.FORMAT,
    "swe-bench": swe_bench.FORMAT,
    "table": table.FORMAT,
}
"""A file is of the first format that has a kind like it."""


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise NeedsUpgrade(f"The imported format {name!r:.40} is unknown to this benchseal.")
    return FORMATS[name]


def is_for_display(format: str, name: str) -> bool:
    """Say whether no number rests on this file."""
    return any(name.endswith(f"/{file}") for file in format_named(format).for_display)


def joined(parts: Sequence[Results]) -> Results:
    """The results of several logs as one. They must be those of one model, with each task once."""
    if not parts:
        raise BadEvidence("None of these files holds results.")
    advice = "Import each as a run of its own, by its file, or all of them with --into COLLECTION."
    first = parts[0]
    sources: dict[str, str] = {}
    for part in parts:
        for task in part.tasks:
            if task.name in sources:
                name = task.name or part.benchmark
                raise BadEvidence(
                    f"Both {sources[task.name]} and {part.source} hold results of the task {name}.", advice
                )
            sources[task.name] = part.source
        if part.model != first.model:
            raise BadEvidence(
                f"{first.source} is of the model {first.model}, but {part.source} is of {part.model}.", advice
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
