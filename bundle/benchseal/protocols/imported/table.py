"""Anyone's own results: CSV or JSON Lines, with an id and one or more scores in each row."""

import csv
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import Literal, NamedTuple

from benchseal.errors import BadEvidence
from benchseal.format.records import MAX_RECORD_BYTES, Record
from benchseal.protocols.imported import arithmetic
from benchseal.protocols.imported.format import FileKind, Format, Grade, Transcript, alone, exchange
from benchseal.protocols.imported.originals import Originals, check_count, json_values, lines
from benchseal.protocols.imported.results import (
    Number,
    Reason,
    Results,
    Sample,
    Task,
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
INDEX = "unnamed:_0"
"""As pandas calls the first column of its own CSV files, whose header cell is empty."""

_VERDICTS = {
    **dict.fromkeys(("true", "yes", "pass", "passed", "correct", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("false", "no", "fail", "failed", "incorrect", "falsch", "faux", "falso"), 0.0),
}
_NO_SCORE = ("", "-", "n/a", "#n/a", "na", "nan", "null", "none")
_NUMBER = re.compile(r"([+-]?(?:\d{1,30}[.,]?\d{0,30}|[.,]\d{1,30})(?:e[+-]?\d{1,3})?) ?(%?)", re.ASCII)
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_MEANS = ("average", "avg", "mean")
_TOTALS = ("total", "totals", "grand total", "sum", "overall")
_HUMAN_EVAL = {"task_id", "completion", "result", "passed"}
"""The fields that OpenAI's human-eval writes, in a row for each of a task's completions."""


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
    is_json = name.lower().endswith(JSON_SUFFIXES)
    for count, row in enumerate(
        _json_rows(originals, name) if is_json else _csv_rows(originals, name, ids), 1
    ):
        check_count(count, name)
        yield row


def _json_rows(originals: Originals, name: str) -> Iterator[tuple[str, Row]]:
    for place, value in json_values(originals, name):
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
    with_index = []
    start = list(islice(lines(originals, name), LINES_ABOVE_HEADER + 2))
    for above, line in enumerate(start[: LINES_ABOVE_HEADER + 1]):
        for separator in SEPARATORS:
            names = [column_name(cell.strip().strip('"')) for cell in line.split(separator)]
            if len(names) > 1 and not set(ids).isdisjoint(names):
                return above, separator
            if _has_index(names, "".join(start[above + 1 : above + 2]).split(separator)):
                with_index.append((above, separator))
    if with_index and INDEX in ids:
        return with_index[0]
    raise BadEvidence(
        f"{name} has no header row with a column called {ids[0]} and a score column.",
        "Add one, or name the column of ids with --id.",
    )


def _has_index(names: list[str], below: list[str]) -> bool:
    """Whether a header has an unnamed column of ids: the first, or one that was moved and holds a number."""
    if "" not in names or not any(names):
        return False
    at = names.index("")
    return bool(names[1]) if at == 0 else at < len(below) and below[at].strip().isdigit()


def _csv_rows(originals: Originals, name: str, ids: tuple[str, ...]) -> Iterator[tuple[str, Row]]:
    above, separator = _header(originals, name, ids)
    csv.field_size_limit(MAX_RECORD_BYTES)
    text = islice(lines(originals, name), above, None)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        header = [column_name(cell) for cell in next(reader)]
        if set(ids).isdisjoint(header) and INDEX in ids and "" in header:
            header[header.index("")] = INDEX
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


def may_be_totals(row: Row, id_column: str) -> bool:
    """Whether a row is named like one of totals. One with a verdict such as `true` is a sample."""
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


class Line(NamedTuple):
    """A row that was read."""

    place: str
    task: str
    id: str
    content: str | None
    cells: dict[str, Cell]
    may_be_totals: bool
    is_human_eval: bool


Role = Literal["sample", "totals", "unclear"]
Roles = Callable[[Sequence[Line]], Iterator[Role]]


def _is_word_like(id: str, label: str) -> bool:
    return id.islower() == label.islower() and not any(character.isdigit() for character in id)


def _roles(task: Sequence[Line]) -> Iterator[Role]:
    """Tell a row of totals from a sample that is called `sum`, as one may be among `sort` and `reverse`."""
    samples = [line for line in task if not line.may_be_totals]
    last = samples[-1] if samples else None
    is_after_last = False
    for line in task:
        is_after_last |= line is last
        if not line.may_be_totals:
            yield "sample"
        elif not any(_is_word_like(sample.id, line.id) for sample in samples):
            yield "totals"
        else:
            yield _role_among_words(line, samples, is_after_last)


def _role_among_words(line: Line, samples: Sequence[Line], is_at_end: bool) -> Role:
    if line.content:
        return "sample"
    fractions = {score: cell for score, cell in line.cells.items() if cell.value not in (0, 1)}
    for score, cell in fractions.items():
        values = [sample.cells[score].value for sample in samples if score in sample.cells]
        if set(values) <= {0, 1} or agree(cell.value, _summed(line.id, cell, values), cell.decimals or None):
            return "totals"
    return "unclear" if fractions and is_at_end else "sample"


def _lines(originals: Originals, columns: Columns, models: set[str]) -> Iterator[Line]:
    for name in sorted(originals.names):
        for place, row in rows(originals, name, (columns.id,)):
            task, id = _key(originals, name, row, columns)
            if not id:
                raise BadEvidence(
                    f"{place} has no {columns.id}.", "Give it one, or remove it if it is no result."
                )
            question = [_tidy(_text(row, title)) for title in ("Input", "Target")]
            content = content_hash(*question) if question[0] else None
            is_named_totals = may_be_totals(row, columns.id)
            if not is_named_totals and columns.id != "model":
                models.add(_tidy(row.get("model", "")))
            cells = _cells(row, place, columns)
            yield Line(place, task, id, content, cells, is_named_totals, row.keys() >= _HUMAN_EVAL)


def _sample(attempts: Sequence[Line]) -> Sample:
    """With several completions of a task, its score is their mean, which is its pass@1."""
    first, *others = attempts
    if others and not first.is_human_eval:
        raise BadEvidence(
            f"{others[0].place} repeats the id {first.id!r}.",
            "Give each sample one row, and import each model or repeat as a run of its own.",
        )
    values = defaultdict(list)
    for line in attempts:
        for score, cell in line.cells.items():
            values[score].append(cell.value)
    return Sample(first.id, first.content, {score: arithmetic.mean(own) for score, own in values.items()})


def read(originals: Originals, columns: Columns, roles: Roles = _roles) -> list[Results]:
    models: set[str] = set()
    lines_read = list(_lines(originals, columns, models))
    models.discard("")
    if len(models) > 1:
        raise BadEvidence(
            f"These are results of {len(models)} models.", "Import each model as a run of its own."
        )
    by_task = defaultdict(list)
    for line in lines_read:
        by_task[line.task].append(line)
    role_of = {
        line.place: role for own in by_task.values() for line, role in zip(own, roles(own), strict=True)
    }
    attempts: dict[str, dict[str, list[Line]]] = defaultdict(lambda: defaultdict(list))
    for line in lines_read:
        if role_of[line.place] == "sample":
            attempts[line.task][line.id].append(line)
    tasks = {
        name: _task(name, list(map(_sample, attempts[name].values())), columns) for name in sorted(attempts)
    }

    numbers: list[Number] = []
    for line in lines_read:
        if role_of[line.place] != "sample":
            numbers += _stated(line, tasks, "maybe-sample" if role_of[line.place] == "unclear" else None)
    stated = {(number.task, number.score) for number in numbers}
    for task in tasks.values():
        for score in task.scores:
            if (task.name, score) not in stated:
                values = _values([task], score)
                name = f"{task.name}/{score}".removeprefix("/")
                mean = arithmetic.mean(values)
                numbers.append(judge(name, None, mean, samples=len(values), task=task.name, score=score))
    source = min(originals.names)
    benchmark = source.rpartition(".")[0] if "" in tasks else None
    if benchmark and all(line.is_human_eval and line.id.startswith("HumanEval/") for line in lines_read):
        benchmark = "HumanEval"
    return [Results(source, list(tasks.values()), numbers, min(models, default=None), benchmark=benchmark)]


def _task(name: str, samples: list[Sample], columns: Columns) -> Task:
    scores = tuple(score for score in columns.scores if any(score in sample.scores for sample in samples))
    return Task(name, samples, scores, planned=None, complete=True)


def _values(tasks: Iterable[Task], score: str) -> list[float]:
    return [sample.scores[score] for task in tasks for sample in task.samples if score in sample.scores]


def _summed(label: str, cell: Cell, values: Sequence[float]) -> float:
    """The mean or the sum. "Total" is written for both, so the nearer counts."""
    mean, total = arithmetic.mean(values), arithmetic.total(values)
    is_nearer = agree(cell.value, total) or abs(total - cell.value) < abs(mean - cell.value)
    return total if is_nearer and label.lower().rstrip(":") in _TOTALS else mean


def _stated(line: Line, tasks: Mapping[str, Task], doubt: Reason | None) -> Iterator[Number]:
    """The numbers of a totals row. One that names no task is of all of them."""
    own = [tasks[line.task]] if line.task in tasks else []
    for score, cell in line.cells.items():
        values = _values(own if line.task else tasks.values(), score)
        yield judge(
            f"{line.task}/{score}/{line.id}".removeprefix("/"),
            cell.value,
            _summed(line.id, cell, values) if values else None,
            # A whole number is taken as exact: a stated 1 is not a mean of 0.6, rounded.
            decimals=cell.decimals or None,
            doubt=doubt,
            samples=len(values),
            task=line.task,
            score=score,
        )


def transcripts(originals: Originals, columns: Columns) -> Iterator[Transcript]:
    def keyed() -> Iterator[tuple[tuple[str, str], Row]]:
        for name in sorted(originals.names):
            for _, row in rows(originals, name, (columns.id,)):
                yield _key(originals, name, row, columns), row

    totals = Counter(key for key, _ in keyed())
    seen: Counter[tuple[str, str]] = Counter()
    for key, row in keyed():
        seen[key] += 1
        is_human_eval = row.keys() >= _HUMAN_EVAL
        yield Transcript(
            *key,
            attempt=seen[key] if totals[key] > 1 else None,
            messages=exchange(_text(row, "Input"), _text(row, "Output")),
            target=_text(row, "Target"),
            grades=[Grade("the tests", row["result"])] if is_human_eval else [],
        )


FORMAT = Format(
    "a table", (FileKind(r"(?P<name>[^/]+\.(?:csv|tsv|jsonl|ndjson))", brings=alone),), read, transcripts
)
