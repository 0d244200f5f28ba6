"""The opening of the front page: what is best, and a table of models by benchmarks."""

from collections import Counter
from collections.abc import Iterator, Sequence

from benchseal.analysis.blocks import TextTable
from benchseal.analysis.markdown import as_markdown
from benchseal.analysis.spreadsheet import to_csv
from benchseal.format.text import counted
from benchseal.wording.standing import label
from benchseal_site.build.published import Published
from benchseal_site.build.staging import Staging
from benchseal_site.html.markup import Content, aside, chip, clip, joined, link, tag, under, visible
from benchseal_site.html.tables import Cell, Row, Table
from benchseal_site.html.tables import table as plain_table
from benchseal_site.pages.citing import latex_table
from benchseal_site.pages.leaderboards import Board, Entry
from benchseal_site.pages.shown import claim_mark, signer_names
from benchseal_site.pages.trust import standing_mark

MOST_NAMED = 3
MOST_COLUMNS = 12

Matrix = dict[str, dict[str, list[Entry]]]
"""By model or run, and then by a leaderboard's anchor: its entries there, best first."""


def overview(boards: Sequence[Board], runs: Sequence[Published], staging: Staging) -> Content:
    """Give the lead, a table for the models and one for the other runs, and the files to take away."""
    lead = tag("p", joined(_lead(boards, runs), " "), class_="bs-lead") if runs else None
    if not boards:
        return lead
    of_models = [board for board in boards if board.has_models]
    others = [board for board in boards if not board.has_models]
    files = _files(boards, staging)
    return (
        lead,
        _models(of_models) if of_models else None,
        _without_models(others) if others else None,
        aside("Each score leads to its leaderboard. The whole table: ", joined(files, " · ")),
    )


def _lead(boards: Sequence[Board], runs: Sequence[Published]) -> Iterator[Content]:
    contested = [board for board in boards if len(board.entries) > 1]
    for board in contested[:MOST_NAMED]:
        first, second = board.entries[:2]
        score = first.row.scores[0].headline
        if first.row.place == second.row.place:
            outcome: Content = f"several tie for the best score, {score}."
        else:
            is_clear = len(first.row.beats) == len(board.entries) - 1
            lead = "is significantly best" if is_clear else "leads, but not significantly,"
            outcome = (tag("strong", clip(first.subject, 80)), f" {lead} with {score}.")
        yield (
            "In a trial on " if first.row.claim == "smoke" else "On ",
            link(f"#{board.anchor}", board.title),
            ", ",
            outcome,
        )
    if boards and not contested:
        yield "No two configurations did the same work, so none is called best."
    levels = Counter(entry.row.standing for board in boards for entry in board.entries)
    if levels["checked"]:
        rest = f", and {levels['declared']:,} only their publisher's word" if levels["declared"] else ""
        yield f"Of {counted(levels.total(), 'result')}, {levels['checked']:,} checked by someone else{rest}."
    elif levels:
        yield "Every result here is only its publisher's word: nobody else has checked it."
    fallen = Counter(run.verification.standing().level for run in runs)
    for level in ("refuted", "retracted"):
        if fallen[level]:
            yield "Left out as ", link("#runs", level), f": {counted(fallen[level], 'run')}."


def _matrix(boards: Sequence[Board]) -> Matrix:
    matrix: Matrix = {}
    for board in boards:
        for entry in board.entries:
            matrix.setdefault(entry.row.model or entry.subject, {}).setdefault(board.anchor, []).append(entry)
    return matrix


def _models(boards: Sequence[Board]) -> Content:
    shown = sorted(boards, key=lambda board: -len(board.entries))[:MOST_COLUMNS]
    rows: list[Row] = [
        [Cell(name, clip(name, 120)), *(_cell(board, by_board.get(board.anchor, ())) for board in shown)]
        for name, by_board in _matrix(shown).items()
    ]
    table = Table(("Model", *(board.title for board in shown)), rows)
    cut = f"Of {len(boards):,} benchmarks, these {len(shown)} have the most results. The files have them all."
    return (
        table.html(name="models", search=len(rows) > MOST_COLUMNS, kind="stacked overview"),
        aside(cut) if len(shown) < len(boards) else None,
    )


def _without_models(boards: Sequence[Board]) -> Content:
    rows = ((board.title, board.entries[0].subject, _cell(board, board.entries)) for board in boards)
    return plain_table(("Without a model", "Best run", "Result"), rows, kind="stacked overview")


def _cell(board: Board, entries: Sequence[Entry]) -> Cell:
    if not entries:
        return Cell("", None)
    best = entries[0]
    score = best.row.scores[0]
    published = best.runs[0].published
    unknown = "" if published.verification.trusted else ", an unknown key"
    shown = (
        link(f"#{board.anchor}", tag("strong", score.value_text)),
        under(None if score.is_verdict else score.name),
        under(f"best of {len(entries)} configurations" if len(entries) > 1 else None),
        tag(
            "span",
            (chip(score.unanswered_text, "warn"), " ") if score.unanswered else None,
            (claim_mark(best.row.claim).linked(), " ") if best.row.claim == "smoke" else None,
            standing_mark(best.standing).linked(),
            class_="bs-line",
        ),
        under(f"signed by {', '.join(signer_names(published))}{unknown}"),
    )
    return Cell(str(score), shown, -best.row.place)


def _files(boards: Sequence[Board], staging: Staging) -> list[Content]:
    """Write the table as CSV with a row for each result, and as it is shown for a paper or a post."""
    header = ("benchmark", "work_sha256", "place", "run", "model", "score", "mean", "low", "high", "result")
    results = []
    for board in boards:
        for entry in board.entries:
            row, score = entry.row, entry.row.scores[0]
            ends = (score.interval.low, score.interval.high) if score.interval else (None, None)
            figures = (row.place, entry.label, row.model, score.name, score.mean, *ends, str(score))
            manifests = " ".join(str(run.manifest_sha256) for run in row.runs)
            trust = (row.claim, label(entry.standing), " ".join(row.runs[0].signers), manifests)
            results.append((board.title, board.table.work_sha256, *figures, *trust))
    cells = [
        [visible(name), *(_cell_text(by_board.get(board.anchor, ())) for board in boards)]
        for name, by_board in _matrix(boards).items()
    ]
    table = TextTable(["Model or run", *(visible(board.title) for board in boards)], cells)
    files = {
        "CSV": (
            "results.csv",
            to_csv((*header, "claim", "standing", "signers", "manifests"), results).decode(),
        ),
        "Markdown": ("results.md", as_markdown([table])),
        "LaTeX": ("results.tex", latex_table(table)),
    }
    return [
        link(staging.text_file(name, text), title, download=True) for title, (name, text) in files.items()
    ]


def _cell_text(entries: Sequence[Entry]) -> str:
    if not entries:
        return ""
    row = entries[0].row
    notes = ("smoke" if row.claim == "smoke" else "", f"best of {len(entries)}" if len(entries) > 1 else "")
    return "; ".join(filter(None, (visible(row.scores[0].headline), *notes, label(entries[0].standing))))
