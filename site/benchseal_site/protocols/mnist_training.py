"""What the built-in lessons and a user's course show alike."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from benchseal.protocols.mnist.records import LOG, LessonResult, Metrics, MnistSummary, unit_id
from benchseal_site.html.markup import Content, bullets, code, facts, heading, notice
from benchseal_site.html.tables import Cell, Row, Table, seconds, size, verdict
from benchseal_site.pages.section import NOT_RUN, SuiteSection


def run_list(section: SuiteSection[Any], summary: MnistSummary) -> Content:
    rows: list[Row] = []
    for result in summary.results:
        unit = unit_id(result.lesson, result.seed)
        memory = result.peak_cuda_bytes
        rows.append(
            (
                section.unit(unit),
                verdict(result.passed),
                seconds(result.duration_ms),
                None if memory is None else Cell(memory, size(memory)),
                section.record(section.evidence.units[unit]),
            )
        )
    rows += [(unit, NOT_RUN) for unit in section.unfinished()]
    columns = ("Run", "Outcome", "Seconds", "Peak CUDA memory", "Record")
    return section.listing("Runs", "runs", columns, rows, ("Outcome",))


def run_page(
    section: SuiteSection[Any],
    summary: MnistSummary,
    result: LessonResult,
    about: Mapping[str, Content],
    *body: Content,
    searched: str = "",
) -> None:
    """Stage a run's page: its verdict, the facts `about` it, the `body`, and its log."""
    entry, outcome = section.evidence.units[unit_id(result.lesson, result.seed)], verdict(result.passed)
    unmet = [item.detail for item in summary.lacks if item.unit == entry.id]
    memory = None if result.peak_cuda_bytes is None else size(result.peak_cuda_bytes)
    section.unit_page(
        entry,
        outcome.shown,
        notice("warn", "This run falls short:", bullets(unmet)) if unmet else None,
        facts(
            ("Command", code(shlex.join(entry.result.command))), *about.items(), ("Peak CUDA memory", memory)
        ),
        body,
        [heading("Log", "log"), section.attachment(entry, LOG)] if LOG in entry.attachments else None,
        searched=f"{outcome.value} {searched}".strip(),
    )


def metric_rows(epochs: Sequence[Metrics], step: str) -> Table:
    names = list(dict.fromkeys(name for epoch in epochs for name in epoch))
    rows = [(index, *(_metric(epoch, name) for name in names)) for index, epoch in enumerate(epochs, 1)]
    return Table((step, *names), rows)


def _metric(epoch: Metrics, name: str) -> Cell | float | None:
    return Cell(None, "not finite") if name in epoch and epoch[name] is None else epoch.get(name)
