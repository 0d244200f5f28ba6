"""Choose the id and the scores among a table's columns. The run records the choice."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchseal.errors import CannotProceed
from benchseal.protocols.imported import table
from benchseal.protocols.imported.originals import Originals
from benchseal.protocols.imported.table import Columns, column_name

IDS = (
    "id",
    "sample_id",
    "item_id",
    "question_id",
    "example_id",
    "instance_id",
    "task_id",
    "doc_id",
    table.INDEX,
)
_MAIN_SCORES = ("score", "correct", "passed", "pass", "resolved", "success", "accuracy", "acc", "exact_match")
_NEVER_SCORES = {
    *IDS,
    *(column for columns in table.TEXT_COLUMNS.values() for column in columns),
    *("task", "model", "seed", "epoch", "index", "temperature", "top_p", "error"),
}
_MEASUREMENTS = {"cost", "latency", "time", "duration", "seconds", "ms", "tokens", "usd"}


@dataclass
class _Tally:
    scores: int = 0
    other_numbers: int = 0
    """Numbers outside 0 to 1."""
    words: int = 0

    def add(self, text: str) -> None:
        try:
            cell = table.score_cell(text)
        except ValueError:
            self.words += 1
            return
        if cell is not None and 0 <= cell.value <= 1:
            self.scores += 1
        elif cell is not None:
            self.other_numbers += 1


def choose_columns(originals: Originals, id: str | None, scores: Sequence[str]) -> tuple[Columns, list[str]]:
    """The columns to read, and the other columns that hold numbers.

    Unless `scores` names them, the scores are the columns of verdicts or of numbers from 0 to 1. A column
    that is mostly such is taken too, so that a mistyped cell is reported instead of hiding the whole column.
    """
    ids = (column_name(id),) if id else IDS
    tallies: dict[str, _Tally] = {}
    chosen_id = None
    for name in sorted(originals.names):
        for place, row in table.rows(originals, name, ids):
            chosen_id = chosen_id or next((column for column in ids if column in row), None)
            if chosen_id is None:
                raise CannotProceed(f"{place} has no field {ids[0]}.", "Name the field of ids with --id.")
            if not table.may_be_totals(row, chosen_id):
                for column, text in row.items():
                    tallies.setdefault(column, _Tally()).add(text)
    if chosen_id is None:
        raise CannotProceed(f"{min(originals.names)} has no rows of results.")
    tallies.pop(chosen_id, None)
    chosen = list(dict.fromkeys(map(column_name, scores))) or _likely_scores(tallies)
    for column in chosen:
        if column not in tallies:
            raise CannotProceed(f"There is no column {column}.", f"The columns are: {', '.join(tallies)}.")
        if tallies[column] == _Tally():
            raise CannotProceed(f"The column {column} is empty.")
    numeric = [
        column for column, tally in tallies.items() if tally.scores + tally.other_numbers > tally.words
    ]
    unused = sorted(set(numeric) - set(chosen) - _NEVER_SCORES)
    if not chosen:
        raise CannotProceed(
            "No column holds scores: true or false, or numbers from 0 to 1.",
            f"Name one with --score. The columns are: {', '.join(tallies)}.",
        )
    return Columns(chosen_id, tuple(chosen)), unused


def api_keys(originals: Originals, columns: Columns) -> set[tuple[str, str]]:
    """The values of a table's columns of API keys, each after its column."""
    return {
        (column, text.strip())
        for name in originals.names
        for _, row in table.rows(originals, name, (columns.id,))
        for column, text in row.items()
        if column.endswith(("api_key", "apikey", "access_token"))
    }


def _likely_scores(tallies: dict[str, _Tally]) -> list[str]:
    """The main score comes first, wherever its column stands."""
    # Beside `passed`, human-eval's `result` is a message: "passed", or "failed: " and why.
    if "passed" in tallies:
        tallies = {column: tally for column, tally in tallies.items() if column != "result"}
    found = []
    for column, tally in tallies.items():
        if column in _MAIN_SCORES:
            is_score = tally != _Tally()
        elif column in _NEVER_SCORES or not _MEASUREMENTS.isdisjoint(column.split("_")):
            is_score = False
        else:
            is_score = tally.scores > 0 and not tally.other_numbers and tally.scores >= tally.words
        if is_score:
            found.append(column)
    return sorted(found, key=lambda column: ((*_MAIN_SCORES, column).index(column), column))
