"""The numbers in a lesson's own metrics file: CSV, JSON Lines or JSON."""

import csv
import io
import json
import math
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.protocols.mnist.records import Metrics
from benchseal_runners.host.user_files import read_text

MAX_BYTES = 16 * 2**20
MAX_VALUES = 20_000
"""Kept in a record. A script that logs every step writes many more."""


def read_metrics(path: Path) -> list[Metrics]:
    if path.stat().st_size > MAX_BYTES:
        raise CannotProceed(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB for metrics.")
    text = read_text(path).strip()
    try:
        rows = _json_rows(text) if text.startswith(("{", "[")) else _table_rows(text)
        return [numbers for row in rows if (numbers := dict(_numbers(row)))]
    except (ValueError, csv.Error, RecursionError) as error:
        raise CannotProceed(f"{path} is not CSV, JSON Lines or JSON: {error}.") from None


def _table_rows(text: str) -> Iterator[object]:
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    reader = csv.DictReader(io.StringIO(text), restval="", delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if None in row:
            raise ValueError(f"line {reader.line_num} has more cells than the header")
        yield row


def _json_rows(text: str) -> Iterator[object]:
    """One value after another, so that JSON Lines and JSON are read alike."""
    decoder, position = json.JSONDecoder(parse_int=float), 0
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        value, position = decoder.raw_decode(text, position)
        if isinstance(value, dict):
            # A history such as {"loss": [0.9, 0.4]} holds a column for each metric.
            columns = {name: cells for name, cells in value.items() if isinstance(cells, list)}
            yield from (
                dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values(), fillvalue="")
            )
        yield from value if isinstance(value, list) else [value]


def _numbers(value: object, name: str = "") -> Iterator[tuple[str, float | None]]:
    """Nested names are joined with dots. `null` is how strict JSON writers spell NaN."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _numbers(inner, f"{name}.{key.strip()}" if name else key.strip())
    elif name and value is None:
        yield name, None
    elif name and isinstance(value, str | float):
        try:
            number = float(value)
        except ValueError:
            return
        yield name, number if math.isfinite(number) else None


def new_rows(before: list[Metrics], after: list[Metrics]) -> list[Metrics]:
    """Give the rows that a script added, if it appended to an earlier run's file; otherwise all rows."""
    return after[len(before) :] if len(after) > len(before) and after[: len(before)] == before else after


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
