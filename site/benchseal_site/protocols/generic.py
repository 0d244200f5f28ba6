"""Pages for any protocol, from its view alone: the scores, a row for each task, and a page for each unit."""

from collections.abc import Iterator
from typing import Any

from benchseal.analysis.scores import Score
from benchseal.analysis.views import view_type
from benchseal.format.claims import Summary
from benchseal.format.run_folder import Entry
from benchseal.protocols.shared.model import TRANSCRIPT, exchanges_in
from benchseal_site.html.markup import Content, facts, heading, tiles
from benchseal_site.html.tables import Cell, Row, number, seconds, verdict
from benchseal_site.pages.conversation import Conversation
from benchseal_site.pages.section import NOT_RUN, SuiteSection, failures_tile, rows_where
from benchseal_site.protocols import Pages, score_tile

_TEXT = (".txt", ".log", ".md", ".json", ".jsonl", ".csv", ".py", ".diff")


def _cell(score: Score, task: str) -> Cell:
    value = score.values.get(task)
    return verdict(bool(value)) if score.is_verdict and value is not None else Cell(value, number(value))


def _body(section: SuiteSection[Any], summary: Summary) -> Content:
    view = view_type(summary.protocol)(section.evidence, summary)
    scores = view.scores()
    rows: list[Row] = []
    for task, unit in view.units_by_task().items():
        entry = section.evidence.units[unit]
        cells = [_cell(score, task) for score in scores]
        named = ((score.name, cell.shown) for score, cell in zip(scores, cells, strict=True))
        section.unit_page(entry, cells[0].shown, facts(*named), _contents(section, entry))
        rows.append((section.unit(unit), *cells, seconds(entry.duration_ms), section.record(entry)))
    rows += [(unit, NOT_RUN) for unit in section.unfinished()]
    columns = ("Item", *(score.name for score in scores), "Seconds", "Record")
    verdicts = [score.name for score in scores if score.is_verdict]
    main = scores[0]
    failed = sum(not value for value in main.values.values()) if main.is_verdict else 0
    shown = tiles(
        *(score_tile(score, rows_where("items")) for score in scores),
        failures_tile(failed, "items", main.name),
    )
    return shown, section.listing("Items", "items", columns, rows, verdicts)


def _contents(section: SuiteSection[Any], entry: Entry[Any]) -> Iterator[Content]:
    if exchanges := list(exchanges_in(entry.result)):
        yield heading("Conversation", "conversation"), Conversation(section, entry).show(exchanges)
    for name in entry.attachments:
        if name.endswith(_TEXT) and name != TRANSCRIPT and not section.is_bundle_only(entry, name):
            yield heading(name), section.attachment(entry, name)


PAGES = Pages(_body)
