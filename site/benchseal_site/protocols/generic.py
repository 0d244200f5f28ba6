"""Pages for any protocol, from its view alone: the scores, a row for each task, and a page for each unit."""

from collections.abc import Iterator, Mapping
from typing import Any

from benchseal.analysis.transcripts import TEXT_SUFFIXES
from benchseal.analysis.view import flattened
from benchseal.analysis.views import view_type
from benchseal.format.claims import Summary
from benchseal.format.records import plain
from benchseal.format.run_folder import Entry
from benchseal.protocols.shared.model import TRANSCRIPT, exchanges_in
from benchseal_site.html.excerpts import excerpt, patch
from benchseal_site.html.markup import Content, clip, code, facts, folded, heading, under
from benchseal_site.html.tables import Cell, Row, linked, score_cell, seconds
from benchseal_site.pages.conversation import Conversation
from benchseal_site.pages.section import NOT_RUN, SuiteSection
from benchseal_site.protocols import result_tiles


def body(section: SuiteSection[Any], summary: Summary) -> Content:
    view = view_type(summary.protocol)(section.evidence, summary)
    scores, units = view.scores(), section.evidence.units
    rows: list[Row] = []
    for name, task in view.tasks.items():
        entry, cells = units[task.unit], [score_cell(score.values.get(name)) for score in scores]
        values = facts(*((score.name, cell.shown) for score, cell in zip(scores, cells, strict=True)))
        asked = folded("What it asks", _facts(task.content))
        section.unit_page(entry, (cells[0].shown, " ", task.grade), values, asked, _contents(section, entry))
        first = Cell(cells[0].value, (cells[0].shown, under(task.grade)))
        rows.append(
            (
                linked(name, section.unit_address(task.unit)),
                first,
                *cells[1:],
                seconds(task.time_ms),
                section.record(entry),
            )
        )
    rows += [(unit, NOT_RUN) for unit in section.unfinished()]
    deciding = {task.unit for task in view.tasks.values()}
    others = [unit for unit in units if unit not in deciding]
    for unit in others:
        section.unit_page(units[unit], "This record decides no task.", _contents(section, units[unit]))
    columns = ("Item", *(score.name for score in scores), "Seconds", "Record")
    return (
        result_tiles(section, summary, "items", scores[0].name),
        section.listing(
            "Items", "items", columns, rows, [score.name for score in scores if score.is_verdict]
        ),
        folded("Other records, such as repeats", section.units(others)) if others else None,
    )


def _facts(values: Mapping[str, object]) -> Content:
    """List the plain values at any depth. Lists, such as that of the requests, are left to the raw record."""
    plain_values = ((name, value) for name, value in flattened(values).items() if not isinstance(value, list))
    return facts(*((name, code(clip(str(value), 1000))) for name, value in plain_values))


def _contents(section: SuiteSection[Any], entry: Entry[Any]) -> Iterator[Content]:
    yield folded("What was recorded", _facts(plain(entry.result)))
    if exchanges := list(exchanges_in(entry.result)):
        yield heading("Conversation", "conversation"), Conversation(section, entry).show(exchanges)
    for name in entry.attachments:
        if name.endswith(TEXT_SUFFIXES) and name != TRANSCRIPT and not section.is_bundle_only(entry, name):
            yield heading(name), section.attachment(entry, name, patch if name.endswith(".diff") else excerpt)
