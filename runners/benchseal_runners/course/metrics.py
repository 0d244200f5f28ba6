"""The numbers in a lesson's own metrics file: CSV, JSON Lines or JSON."""

import csv
import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.format.records import brief
from benchseal.protocols.mnist.records import Metrics
from benchseal_runners.course.cells import Cell, Row, Unreadable, read_cell
from benchseal_runners.course.tables import table_rows
from benchseal_runners.host.user_files import read_text

MAX_BYTES = 16 * 2**20
MAX_VALUES = 20_000
"""Kept in a record. A script that logs every step writes many more."""

SPLIT_COLUMNS = ("split", "phase", "mode", "stage", "set", "subset", "dataset")

_SPACE = re.compile(r"\s*")


def read_metrics(path: Path, required: Collection[str] = ()) -> list[Row]:
    """Read the rows that report anything. `required` names the metrics by which to know the header."""
    if path.stat().st_size > MAX_BYTES:
        raise CannotProceed(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB for metrics.")
    text = read_text(path)
    if not text.strip():
        return []
    try:
        rows = _json_rows(text) if text.lstrip().startswith(("{", "[")) else table_rows(text, required)
        return [row for row in rows if row.cells]
    except (ValueError, csv.Error, RecursionError) as error:
        raise CannotProceed(f"{path} is not CSV, JSON Lines or JSON: {error}.") from None


def _json_rows(text: str) -> Iterator[Row]:
    """One value after another, so that JSON Lines and JSON are read alike."""
    decoder, end, line, counted = json.JSONDecoder(parse_int=float), 0, 1, 0
    while True:
        space = _SPACE.match(text, end)
        assert space
        start = space.end()
        if start == len(text):
            return
        line, counted = line + text.count("\n", counted, start), start
        value, end = decoder.raw_decode(text, start)
        if isinstance(value, dict):
            # A history such as {"loss": [0.9, 0.4]} holds a column for each metric.
            columns = {name: cells for name, cells in value.items() if isinstance(cells, list)}
            for index in range(max(map(len, columns.values()), default=0)):
                row = {name: cells[index] for name, cells in columns.items() if index < len(cells)}
                yield Row(line, dict(_cells(row)))
            value = {name: inner for name, inner in value.items() if name not in columns}
        yield from (Row(line, dict(_cells(row))) for row in (value if isinstance(value, list) else [value]))


def _cells(value: object, name: str = "") -> Iterator[tuple[str, Cell]]:
    """Nested names are joined with dots. `null` is how strict JSON writers spell NaN."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _cells(inner, f"{name}.{key.strip()}" if name else key.strip())
    elif name and value is None:
        yield name, math.nan
    elif name and isinstance(value, float):
        yield name, value
    elif name:
        yield name, read_cell(value if isinstance(value, str) else json.dumps(value))


def _split_of(row: Row) -> str:
    labels = (cell for name, cell in row.cells.items() if name.lower() in SPLIT_COLUMNS)
    return ".".join(label.text for label in labels if isinstance(label, Unreadable) and label.text)


def _by_split(rows: Sequence[Row]) -> tuple[list[Row], dict[str, list[str]]]:
    """Name apart a column that several splits share, as `train.loss` and `val.loss`, and give those names."""
    splits: dict[str, set[str]] = defaultdict(set)
    for row in filter(_split_of, rows):
        for name in row.cells:
            splits[name].add(_split_of(row))
    shared = {
        name for name, labels in splits.items() if len(labels) > 1 and name.lower() not in SPLIT_COLUMNS
    }
    renamed = []
    for row in rows:
        split = _split_of(row)
        cells = {
            f"{split}.{name}" if split and name in shared else name: row.cells[name] for name in row.cells
        }
        renamed.append(Row(row.line, cells))
    return renamed, {name: [f"{split}.{name}" for split in sorted(splits[name])] for name in sorted(shared)}


def recorded(rows: Sequence[Row], required: Collection[str], source: str) -> tuple[list[Metrics], list[str]]:
    """Give rows as a record holds them, with a remark on each metric that has a cell which cannot be read.

    Such a cell counts as not finite. A name without any number is no metric, unless it is required.
    """
    rows, named_apart = _by_split(rows)
    metrics = {name for row in rows for name, cell in row.cells.items() if isinstance(cell, float)}
    metrics.update(required)
    words: dict[str, None] = {}
    remarks = {
        name: f"{source}: {name} is in the rows of several splits; list one of {', '.join(names)}"
        for name, names in named_apart.items()
        if name in required
    }
    kept = []
    for row in rows:
        numbers: Metrics = {}
        for name, cell in row.cells.items():
            if name not in metrics:
                words[name] = None
            elif isinstance(cell, Unreadable):
                numbers[name] = None
                shown = f"{name} {brief(cell.text)}" if cell.text else name
                remarks[name] = f"{source}, line {row.line}: {shown} {cell.why}"
            else:
                numbers[name] = cell if math.isfinite(cell) else None
        if numbers:
            kept.append(numbers)
    unrecorded = [f"{source}: no numbers in {', '.join(words)}, so not recorded"] if words else []
    return kept, [*remarks.values(), *unrecorded]


def last_rows(rows: list[Metrics]) -> tuple[Metrics, ...]:
    """Keep as many of the last rows as fit in a record, and before them each other metric's last value."""
    kept: list[Metrics] = []
    seen: set[str] = set()
    values = 0
    for row in reversed(rows):
        values += len(row)
        some = row if values <= MAX_VALUES else {name: row[name] for name in row if name not in seen}
        if some:
            kept.append(some)
        seen.update(row)
    return tuple(reversed(kept))
