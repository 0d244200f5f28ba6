"""The front page's tables and plots of `rank`'s result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from benchseal.analysis.pace import OVERLAPPED
from benchseal.analysis.ranking import wording
from benchseal.analysis.ranking.records import Leaderboard, Row
from benchseal.analysis.ranking.tables import rank
from benchseal.analysis.scores import Tally
from benchseal.format.claims import CLAIMS
from benchseal.format.text import counted
from benchseal.protocols.shared.model_use import dollars
from benchseal.verifier.standing import Standing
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


@dataclass(frozen=True)
class Entry:
    """A row of a leaderboard, with each of its runs."""

    row: Row
    runs: Sequence[Shown]

    @property
    def label(self) -> str:
        return self.row.name or self.runs[0].run_label

    @property
    def subject(self) -> str:
        return self.row.name or self.runs[0].subject

    @property
    def standing(self) -> Standing:
        return next(shown.standing for shown in self.runs if shown.standing.level == self.row.standing)


@dataclass(frozen=True)
class Board:
    table: Leaderboard
    title: str
    """No other has it."""
    entries: Sequence[Entry]

    @property
    def anchor(self) -> str:
        return f"best-{self.table.work_sha256[:12]}"

    @property
    def has_models(self) -> bool:
        return any(row.model for row in self.table.rows)


def boards_of(runs: Sequence[Published]) -> list[Board]:
    """Rank the runs: the tables of models first, and then the strongest claims."""
    by_manifest = {run.manifest_sha256: run for run in runs}

    def entry(row: Row) -> Entry:
        return Entry(row, [shown_of(by_manifest[str(run.manifest_sha256)], row.runner) for run in row.runs])

    def order(table: Leaderboard) -> tuple[bool, int, int]:
        strongest = max(CLAIMS.index(row.claim) for row in table.rows)
        return not any(row.model for row in table.rows), -strongest, -len(table.rows)

    boards, seen = [], Counter[str]()
    for table in sorted(rank(result for run in runs for result in run.results).tables, key=order):
        title = f"{table.title}: {counted(table.tasks, 'task')}"
        seen[title] += 1
        boards.append(
            Board(table, f"{title}, set {seen[title]}".removesuffix(", set 1"), list(map(entry, table.rows)))
        )
    return boards


def leaderboards(boards: Sequence[Board]) -> Content:
    suites = [board.table.suite for board in boards]
    apart = "Do not compare across tables: their tasks or scoring differ, or one holds test doubles."
    return aside(apart) if len(set(suites)) < len(suites) else None, list(map(_board, boards))


def _board(board: Board) -> Content:
    ranked, labels = board.table, [entry.label for entry in board.entries]
    cells = [_cells(ranked, entry) for entry in board.entries]
    columns = [name for name in cells[0] if any(row[name] is not None for row in cells)]
    table = Table(columns, [[row[name] for name in columns] for row in cells])
    main = ranked.rows[0].scores[0]
    about = [f"Ranked by {main.name}", "lower is better" if main.lower_is_better else "", ranked.about]
    parts = wording.parts_table(ranked, labels)
    names = (clip(name, 120) for entry in board.entries for name in (entry.row.model, entry.row.name) if name)
    searched = ("Leaderboard", ranked.about, *names)
    verdict = compared = None
    if len(labels) > 1:
        first, second = (side_name(entry.runs[0].published, len(entry.runs)) for entry in board.entries[:2])
        compared = link(compare_address(second, first, ranked.work_sha256), "Compare the first two"), " · "
        verdict = paragraph(
            tag("strong", wording.verdict_text(ranked, labels)), " ", wording.soonest_text(ranked, labels)
        )
    return tag(
        "section",
        heading(board.title, board.anchor, " · ".join(dict.fromkeys(filter(None, searched)))),
        verdict,
        table.html(name=board.anchor, search=False, kind="stacked board"),
        aside(f"{'; '.join(filter(None, about))}. ", compared, csv_link(f"{board.anchor}.csv", table)),
        aside("* ", OVERLAPPED) if any(row.jobs > 1 for row in ranked.rows) else None,
        map(aside, wording.correction_lines(ranked, labels)),
        folded("The score of each part", plain_table(parts.header, parts.rows)) if parts else None,
        _plot(ranked, labels, f"{board.anchor}-plot.csv"),
        class_="bs-leaderboard",
    )


def _cells(board: Leaderboard, entry: Entry) -> dict[str, Cell | str | int | None]:
    row, main = entry.row, entry.row.scores[0]
    pages = [shown.published.suite(row.runner).path for shown in entry.runs]
    repeats = joined(link(page, f"run {number}") for number, page in enumerate(pages, 1))
    run = (
        link(pages[0], entry.label),
        under(repeats if len(pages) > 1 else None),
        under(wording.differs_text(board, row)),
    )
    score = (
        tag("strong", main.value_text),
        (" ", chip("understated", "warn")) if row.understated else None,
        (" ", chip(main.unanswered_text, "warn")) if main.unanswered else None,
        under(main.spread_text),
        under("; ".join(dict.fromkeys(row.stated_differs))),
    )
    interval = main.interval_text
    # Every state that any repeat has is shown, so that good news never hides bad.
    marks = dict.fromkeys([claim_mark(row.claim), *(mark for shown in entry.runs for mark in shown.doubts)])
    cost = row.cost_microusd
    return {
        "Place": row.place if len(board.rows) > 1 else None,
        "Run": Cell(entry.label, run),
        "Model": Cell(row.model, clip(row.model, 120)) if row.model else None,
        "Score": Cell(main.mean, score),
        "95% interval": Cell(interval, (interval, _bar(main)), main.interval.low) if main.interval else None,
        **_speed_cells(row),
        "Cost": None if cost is None else Cell(cost / 10**6, dollars(cost)),
        "Evidence": Cell("; ".join(mark.text for mark in marks), chain_line(marks)),
    }


def _speed_cells(row: Row) -> dict[str, Cell | None]:
    texts, generation, images = row.texts(), row.tokens_per_second.generation, row.images_per_second
    seconds = (row.wall_ms or 0) / 1000
    overlap = f"{row.jobs} jobs; sum of tasks {texts['sum of tasks']}" if row.jobs > 1 else None
    per_task = f"against the first row, a task is {row.speedup}" if row.speedup else None
    first_token = texts["first token"] and f"first token {texts['first token']}"
    return {
        "Seconds": Cell(seconds, (f"{seconds:,.1f}", under(overlap), under(per_task))) if seconds else None,
        "Tokens/s": Cell(generation, (texts["gen tok/s"], under(first_token))) if generation else None,
        "Images/s": Cell(images, texts["images/s"]) if images else None,
    }


def _bar(score: Tally) -> Content:
    """Draw a pass rate and its interval, on a scale from 0 to 100%."""
    if not (score.is_verdict and score.interval) or score.mean is None:
        return None
    places = f"--low:{score.interval.low:.1%};--mean:{score.mean:.1%};--high:{score.interval.high:.1%}"
    return tag("span", class_="bs-interval", style=places)


def _plot(board: Leaderboard, labels: Sequence[str], path: str) -> Content:
    """Plot score against cost if every row has one, and else against the time from start to finish."""
    by_cost = all(row.cost_microusd for row in board.rows)
    main = board.rows[0].scores[0]
    scale = 100 if main.is_verdict else 1
    drawn = []
    for row, label in zip(board.rows, labels, strict=True):
        spent = (row.cost_microusd or 0) / 10**6 if by_cost else (row.wall_ms or 0) / 1000
        score = row.scores[0]
        if spent and score.mean is not None:
            interval = (scale * score.interval.low, scale * score.interval.high) if score.interval else None
            marked = f"{label} ({row.jobs} jobs)" if row.jobs > 1 and not by_cost else label
            drawn.append(Point(marked, spent, scale * score.mean, interval))
    if len(drawn) < 2:
        return None
    title = f"Score against {'cost' if by_cost else 'the time from start to finish'}, with 95% intervals"
    if len(drawn) < len(labels):
        title += f" ({counted(len(labels) - len(drawn), 'row')} without a time left out)"
    axes = "dollars" if by_cost else "seconds", "% of tasks" if main.is_verdict else main.name
    return figure(path, points(title, *axes, drawn))
