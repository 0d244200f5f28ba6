"""Anyone's own results: CSV or JSON Lines, with an id and one or more scores in each row."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from benchseal.errors import BadEvidence
from benchseal.format.records import MAX_RECORD_BYTES, Record
from benchseal.protocols.imported import arithmetic
from benchseal.protocols.imported.originals import (
    JsonStream,
    Originals,
    check_count,
    json_lines,
    lines,
    open_text,
)
from benchseal.protocols.imported.results import (
    Number,
    Results,
    Sample,
    Task,
    Text,
    agree,
    as_text,
    content_hash,
    judge,
)

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TEXT_COLUMNS = {
    "Input": ("input", "prompt", "question"),
    "Target": ("target", "expected", "reference", "gold", "label"),
    "Output": ("output", "response", "completion", "prediction", "answer"),
}
LINES_ABOVE_HEADER = 20
SEPARATORS = ",;\t|"

_VERDICTS = {
    **dict.fromkeys(("true", "yes", "pass", "passed", "correct", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("false", "no", "fail", "failed", "incorrect", "falsch", "faux", "falso"), 0.0),
}
_NO_SCORE = ("", "-", "n/a", "#n/a", "na", "nan", "null", "none")
_NUMBER = re.compile(r"([+-]?(?:\d{1,30}[.,]?\d{0,30}|[.,]\d{1,30})(?:e[+-]?\d{1,3})?) ?(%?)", re.ASCII)
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_MEANS = ("average", "avg", "mean")
_TOTALS = ("total", "totals", "grand total", "sum", "overall")


class Columns(Record, frozen=True):
    """Which columns were chosen at import, by their names as `column_name` gives them."""

    id: str
    scores: tuple[str, ...]


class Cell(NamedTuple):
    value: float
    decimals: int | None
    """How many were typed; None for a word such as `true`."""


Row = Mapping[str, str]


def column_name(text: str) -> str:
    return "_".join(_tidy(text).lower().split())


def _tidy(text: str) -> str:
    """Text without what saving it can change: the form of its accents and of its spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def score_cell(text: str) -> Cell | None:
    """A cell as a score, or None if it holds none. Raises `ValueError` with what is wrong."""
    word = unicodedata.normalize("NFKC", text).strip().lower().replace("\u2212", "-")
    if word in _NO_SCORE:
        return None
    if word in _VERDICTS:
        return Cell(_VERDICTS[word], None)
    number = _NUMBER.fullmatch(word)
    if number is None:
        raise ValueError("is not a number, true or false")
    if _THOUSANDS_OR_DECIMALS.fullmatch(number[1]):
        raise ValueError("could have a decimal comma or a thousands separator")
    typed = Decimal(number[1].replace(",", "."))
    shift = 2 if number[2] else 0
    sign, digits, exponent = typed.as_tuple()
    value = float(Decimal((sign, digits, int(exponent) - shift)))
    if not math.isfinite(value):
        raise ValueError("is too large")
    return Cell(value, max(0, shift - int(exponent)))


def rows(originals: Originals, name: str, ids: tuple[str, ...]) -> Iterator[tuple[str, Row]]:
    """Each row that is not empty, after its place. A CSV's header is its first row with one of `ids`."""
    found = (
        _json_rows(originals, name)
        if name.lower().endswith(JSON_SUFFIXES)
        else _csv_rows(originals, name, ids)
    )
    for count, row in enumerate(found, 1):
        check_count(count, name)
        yield row


def _json_values(originals: Originals, name: str) -> Iterator[tuple[str, Any]]:
    with open_text(originals, name) as text:
        stream = JsonStream(text, name)
        if stream.peek() == "[":
            for number in stream.elements():
                yield f"{name}, record {number}", stream.value()
            stream.finish()
            return
    yield from json_lines(originals, name)


def _json_rows(originals: Originals, name: str) -> Iterator[tuple[str, Row]]:
    for place, value in _json_values(originals, name):
        if not isinstance(value, dict):
            raise BadEvidence(
                f"{place} is not a JSON object.", 'Each row is like {"id": "q1", "correct": true}.'
            )
        row = {}
        for key, field in value.items():
            nested = isinstance(field, dict) and column_name(key) in ("scores", "metrics")
            for column, cell in field.items() if nested else [(key, field)]:
                column = column_name(as_text(column))
                if column in row:
                    raise BadEvidence(f"{place} has two fields called {column}.", "Rename one of them.")
                row[column] = "" if cell is None else as_text(cell)
        yield place, row


def _header(originals: Originals, name: str, ids: tuple[str, ...]) -> tuple[int, str]:
    """How many lines lie above the header, and what separates its names."""
    for above, line in enumerate(islice(lines(originals, name), LINES_ABOVE_HEADER + 1)):
        for separator in SEPARATORS:
            names = [column_name(cell.strip().strip('"')) for cell in line.split(separator)]
            if len(names) > 1 and not set(ids).isdisjoint(names):
                return above, separator
    raise BadEvidence(
        f"{name} has no header row with a column called {ids[0]} and a score column.",
        "Add one, or name the column of ids with --id.",
    )


def _csv_rows(originals: Originals, name: str, ids: tuple[str, ...]) -> Iterator[tuple[str, Row]]:
    above, separator = _header(originals, name, ids)
    csv.field_size_limit(MAX_RECORD_BYTES)
    text = islice(lines(originals, name), above, None)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        header = [column_name(cell) for cell in next(reader)]
        named = [column for column in header if column]
        if len(set(named)) < len(named):
            twice = next(column for at, column in enumerate(named) if column in named[:at])
            raise BadEvidence(f"{name} has two columns called {twice}.", "Rename one of them.")
        width = max((at for at, column in enumerate(header, 1) if column), default=0)
        for cells in reader:
            place = f"{name}, line {above + reader.line_num}"
            if not any(cell.strip() for cell in cells):
                continue
            if len(cells) < width or any(cell.strip() for cell in cells[width:]):
                raise BadEvidence(
                    f"{place} has {len(cells)} cell{'s' * (len(cells) != 1)}, but the header names {width}.",
                    f"Remove the line if it is no result. Put quotes around text that holds {separator!r}.",
                )
            yield place, {column: cell for column, cell in zip(header, cells, strict=False) if column}
    except csv.Error as error:
        raise BadEvidence(f"{name}, line {above + reader.line_num} is not valid CSV: {error}.") from None


def is_totals_row(row: Row, id_column: str) -> bool:
    """Whether a row states totals or averages. One with a verdict such as `true` is a sample."""
    label = _tidy(row.get(id_column, "")).lower().rstrip(":")
    return label in (*_MEANS, *_TOTALS) and not any(
        cell.strip().lower() in _VERDICTS for cell in row.values()
    )


def _text(row: Row, title: str) -> str:
    return next((row[column] for column in TEXT_COLUMNS[title] if column in row), "")


def _key(originals: Originals, name: str, row: Row, columns: Columns) -> tuple[str, str]:
    """A row's task and id. Without a column of tasks, each of several files is one."""
    task = _tidy(row.get("task", "")) if columns.id != "task" else ""
    if not task and len(originals.names) > 1:
        task = name.rpartition(".")[0]
    return task, _tidy(row.get(columns.id, ""))


def _cells(row: Row, place: str, columns: Columns) -> dict[str, Cell]:
    cells = {}
    for column in columns.scores:
        try:
            cell = score_cell(row.get(column, ""))
        except ValueError as error:
            raise BadEvidence(
                f"{place}: {row[column][:60]!r} in column {column} {error}.",
                "Write a score like 0.75, 75% or true, and leave the cell empty for a sample without one.",
            ) from None
        if cell is not None:
            cells[column] = cell
    return cells


def read(originals: Originals, columns: Columns) -> list[Results]:
    tasks: dict[str, dict[str, Sample]] = {}
    totals: list[tuple[str, str, dict[str, Cell]]] = []
    models = set()
    for name in sorted(originals.names):
        for place, row in rows(originals, name, (columns.id,)):
            task, id = _key(originals, name, row, columns)
            if not id:
                raise BadEvidence(
                    f"{place} has no {columns.id}.", "Give it one, or remove it if it is no result."
                )
            cells = _cells(row, place, columns)
            if is_totals_row(row, columns.id):
                totals.append((task, id, cells))
                continue
            samples = tasks.setdefault(task, {})
            if id in samples:
                raise BadEvidence(
                    f"{place} repeats the {columns.id} {id!r}.",
                    "Give each sample one row, and import each model or repeat as a run of its own.",
                )
            question = [_tidy(_text(row, title)) for title in ("Input", "Target")]
            content = content_hash(*question) if question[0] else None
            samples[id] = Sample(id, content, {column: cell.value for column, cell in cells.items()})
            models.add(_tidy(row.get("model", "")) if columns.id != "model" else "")
    models.discard("")
    if len(models) > 1:
        raise BadEvidence(
            f"These are results of {len(models)} models.", "Import each model as a run of its own."
        )
    found = [_task(name, list(samples.values()), columns) for name, samples in sorted(tasks.items())]
    numbers = [number for task, label, cells in totals for number in _stated(task, label, cells, found)]
    stated = {(number.task, number.score) for number in numbers}
    for one in found:
        for score in one.scores:
            if (one.name, score) not in stated:
                values = _values([one], score)
                name = f"{one.name}/{score}".removeprefix("/")
                mean = arithmetic.mean(values)
                numbers.append(judge(name, None, mean, samples=len(values), task=one.name, score=score))
    return [Results(min(originals.names), found, numbers, model=min(models, default=None))]


def _task(name: str, samples: list[Sample], columns: Columns) -> Task:
    scores = tuple(score for score in columns.scores if any(score in sample.scores for sample in samples))
    return Task(name, samples, scores, planned=None, complete=True)


def _values(tasks: list[Task], score: str) -> list[float]:
    return [sample.scores[score] for task in tasks for sample in task.samples if score in sample.scores]


def _stated(task: str, label: str, cells: Mapping[str, Cell], tasks: list[Task]) -> Iterator[Number]:
    """The numbers of a totals row. "Total" is written for a sum and for a mean, so the nearer counts."""
    for score, cell in cells.items():
        values = _values([one for one in tasks if one.name == task or not task], score)
        recomputed = arithmetic.mean(values) if values else None
        if recomputed is not None and label.lower().rstrip(":") in _TOTALS:
            total = arithmetic.total(values)
            if agree(cell.value, total) or abs(total - cell.value) < abs(recomputed - cell.value):
                recomputed = total
        name = f"{task}/{score}/{label}".removeprefix("/")
        # A whole number is taken as exact: a stated 1 is not a mean of 0.6, rounded.
        decimals = cell.decimals or None
        yield judge(
            name, cell.value, recomputed, decimals=decimals, samples=len(values), task=task, score=score
        )


def texts(originals: Originals, columns: Columns) -> Iterator[Text]:
    for name in sorted(originals.names):
        for _, row in rows(originals, name, (columns.id,)):
            task, id = _key(originals, name, row, columns)
            for title in TEXT_COLUMNS:
                if text := _text(row, title):
                    yield Text(task, id, title, text)
