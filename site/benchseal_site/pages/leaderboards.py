"""The front page's tables and plots of `rank`'s result."""

from collections.abc import Mapping, Sequence

from benchseal.analysis.ranking import wording
from benchseal.analysis.ranking.records import Leaderboard, Row
from benchseal.analysis.ranking.tables import rank
from benchseal.analysis.scores import Tally
from benchseal.analysis.speed import tokens_text
from benchseal.format.claims import CLAIMS
from benchseal.format.text import counted
from benchseal.protocols.shared.model import dollars
from benchseal_site.build.published import Published, compare_address, side_name
from benchseal_site.html.charts import Point, figure, points
from benchseal_site.html.markup import (
    Content,
    aside,
    chip,
    clip,
    folded,
    heading,
    joined,
    link,
    paragraph,
    tag,
    under,
)
from benchseal_site.html.tables import Cell, Table, csv_link
from benchseal_site.html.tables import table as plain_table
from benchseal_site.pages.shown import Shown, claim_mark, shown_of
from benchseal_site.pages.trust import chain_line


def leaderboards(runs: Sequence[Published]) -> Content:
    """Draw a table for each set of like work: those of models first, and then the strongest claims."""
    by_manifest = {run.manifest_sha256: run for run in runs}
    boards = sorted(
        rank(result for run in runs for result in run.results).tables,
        key=lambda board: (
            not any(row.model for row in board.rows),
            -max(CLAIMS.index(row.claim) for row in board.rows),
            -len(board.rows),
        ),
    )
    suites = [board.suite for board in boards]
    apart = "Do not compare across tables: their tasks or scoring differ, or one holds test doubles."
    return (
        aside(apart) if len(set(suites)) < len(suites) else None,
        [_board(board, by_manifest) for board in boards],
    )


def _board(board: Leaderboard, runs: Mapping[str, Published]) -> Content:
    results = [
        [shown_of(runs[str(run.manifest_sha256)], row.runner) for run in row.runs] for row in board.rows
    ]
    labels = [row.name or own[0].run_label for row, own in zip(board.rows, results, strict=True)]
    cells = [_cells(board, *each) for each in zip(board.rows, labels, results, strict=True)]
    columns = [name for name in cells[0] if any(row[name] is not None for row in cells)]
    table = Table(columns, [[row[name] for name in columns] for row in cells])
    name = f"best-{board.work_sha256[:12]}"
    main = board.rows[0].scores[0]
    about = [f"Ranked by {main.name}", "lower is better" if main.lower_is_better else "", board.about]
    first_two = [side_name(own[0].published, len(own)) for own in results[:2]]
    parts = wording.parts_table(board, labels)
    return tag(
        "section",
        heading(f"{board.title}: {counted(board.tasks, 'task')}", name),
        paragraph(tag("strong", wording.verdict_text(board, labels))) if len(labels) > 1 else None,
        table.html(name=name, search=False, kind="stacked board"),
        aside(
            f"{'; '.join(filter(None, about))}. ",
            (
                link(compare_address(first_two[1], first_two[0], board.work_sha256), "Compare the first two"),
                " · ",
            )
            if len(labels) > 1
            else None,
            csv_link(f"{name}.csv", table),
        ),
        map(aside, wording.correction_lines(board, labels)),
        folded("The score of each part", plain_table(parts.header, parts.rows)) if parts else None,
        _plot(board, labels, f"{name}-plot.csv"),
        class_="bs-leaderboard",
    )


def _cells(
    board: Leaderboard, row: Row, label: str, results: Sequence[Shown]
) -> dict[str, Cell | str | int | None]:
    pages = [result.published.suite(row.runner).path for result in results]
    repeats = joined(link(page, f"run {number}") for number, page in enumerate(pages, 1))
    main, speed = row.scores[0], row.tokens_per_second.generation
    overlap = under("not comparable: several tasks ran at once") if row.concurrency > 1 else None
    stated = "; ".join(dict.fromkeys(row.stated_differs))
    understated = (" ", chip("understated", "warn")) if row.understated else None
    score = (
        tag("strong", main.value_text),
        understated,
        (" ", chip(main.unanswered_text, "warn")) if main.unanswered else None,
        under(main.spread_text),
        under(stated),
    )
    interval = main.interval_text
    # Every state that any repeat has is shown, so that good news never hides bad.
    marks = dict.fromkeys([claim_mark(row.claim), *(mark for one in results for mark in one.doubts)])
    differs = wording.differs_text(board, row)
    return {
        "Place": row.place,
        "Run": Cell(
            label, (link(pages[0], label), under(repeats) if len(pages) > 1 else None, under(differs))
        ),
        "Model": Cell(row.model, clip(row.model, 120)) if row.model else None,
        "Score": Cell(main.mean, score),
        "95% interval": Cell(interval, (interval, _bar(main)), main.interval.low) if main.interval else None,
        "Seconds": Cell(row.time_ms / 1000, (f"{row.time_ms / 1000:,.1f}", overlap)) if row.time_ms else None,
        "Tokens/s": Cell(speed, (tokens_text(speed), overlap)) if speed else None,
        "Cost": None
        if row.cost_microusd is None
        else Cell(row.cost_microusd / 10**6, dollars(row.cost_microusd)),
        "Evidence": Cell("; ".join(mark.text for mark in marks), chain_line(marks)),
    }


def _bar(score: Tally) -> Content:
    """Draw a pass rate and its interval, on a scale from 0 to 100%."""
    if not (score.is_verdict and score.interval) or score.mean is None:
        return None
    places = f"--low:{score.interval.low:.1%};--mean:{score.mean:.1%};--high:{score.interval.high:.1%}"
    return tag("span", class_="bs-interval", style=places)


def _plot(board: Leaderboard, labels: Sequence[str], path: str) -> Content:
    """Plot score against cost if every row has one, and else against the times that can be compared."""
    by_cost = all(row.cost_microusd for row in board.rows)
    main = board.rows[0].scores[0]
    scale = 100 if main.is_verdict else 1
    drawn = []
    for row, label in zip(board.rows, labels, strict=True):
        spent = (row.cost_microusd or 0) / 10**6 if by_cost else (row.time_ms or 0) / 1000
        score = row.scores[0]
        if spent and score.mean is not None and (by_cost or row.concurrency == 1):
            interval = (scale * score.interval.low, scale * score.interval.high) if score.interval else None
            drawn.append(Point(label, spent, scale * score.mean, interval))
    if len(drawn) < 2:
        return None
    title = f"Score against {'cost' if by_cost else 'time'}, with 95% intervals"
    if len(drawn) < len(labels):
        title += f" ({counted(len(labels) - len(drawn), 'row')} without a comparable time left out)"
    axes = "dollars" if by_cost else "seconds", "% of tasks" if main.is_verdict else main.name
    return figure(path, points(title, *axes, drawn))
