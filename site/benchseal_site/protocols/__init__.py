"""Each protocol's pages, in a module named as its own. One without a module gets `generic`."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from benchseal.analysis.scores import Score
from benchseal.analysis.views import view_type
from benchseal.format.claims import Summary
from benchseal.format.text import counted, duration
from benchseal.protocols import family_of
from benchseal_site.html.markup import Content, tile, tiles, under
from benchseal_site.pages.section import SuiteSection, rows_where


def score_tile(score: Score, target: str, *remarks: Content) -> Content:
    """Show a score with its interval, and with the tasks that got no answer."""
    tally = score.tally()
    details = (
        ""
        if tally.is_verdict
        else f"of {tally.tasks:,}; {'lower' if tally.lower_is_better else 'higher'} is better",
        tally.interval_text and f"95% interval {tally.interval_text}",
        tally.unanswered_text,
    )
    return tile(score.name, tally.value_text, ("; ".join(filter(None, details)), *remarks), target)


def result_tiles(
    section: SuiteSection[Any], summary: Summary, table: str, column: str, *more: Content
) -> Content:
    """Open a runner's page with its scores, its failures and its time, and then `more` tiles.

    `table` lists the tasks, and its `column` has the verdicts of the first score.
    """
    view = view_type(summary.protocol)(section.evidence, summary)
    scores = view.scores()
    first, shown = scores[0], sorted(scores, key=lambda score: not score.leads)
    so_far = None if section.evidence.finished else under("so far: the run is not finished")
    failed = list(first.values.values()).count(False) if first.is_verdict else 0
    wall_ms = view.wall_ms(section.evidence.units)
    listed = rows_where(table)
    return tiles(
        (score_tile(score, listed, so_far) for score in shown if score.values and not score.is_part),
        tile("Failed", failed, "see which", rows_where(table, **{column: "failed"})) if failed else None,
        tile("Start to finish", duration(wall_ms), f"all its work, with {counted(view.jobs, 'job')}", listed)
        if wall_ms
        else None,
        *more,
    )


def body_of(section: SuiteSection[Any], summary: Summary) -> Content:
    """Stage the units' pages, and give the middle of the runner's page, by its module's function `body`."""
    own = f"{__name__}.{family_of(summary.protocol)}"
    body: Content = import_module(own if find_spec(own) else f"{__name__}.generic").body(section, summary)
    return body
