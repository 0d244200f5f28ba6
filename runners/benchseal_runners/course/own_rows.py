"""Tell which rows of the metrics files are this run's, and in what order it wrote them."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchseal_runners.course.cells import Row, Unreadable

_EARLIER = Unreadable(
    "",
    "is unclear, as an earlier run left the same value there; write the file into {out}, or delete it first",
)
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")
_SIDE_BY_SIDE = re.compile(
    r"(?:rank|worker|gpu|node|proc|process|fold|seed|split|shard)\W?_?$", re.IGNORECASE
)


def without_earlier(rows: Sequence[Row], earlier: Sequence[Row]) -> list[Row]:
    """Take out of a file's rows what an earlier run wrote.

    A logger may append to the old rows, cut them short, write them again with more columns, or update one
    JSON object. If an old value comes after this run's, or none is this run's, the last value is unclear.
    """
    if [repr(row.cells) for row in rows[: len(earlier)]] == [repr(row.cells) for row in earlier]:
        return list(rows[len(earlier) :]) or [_unclear(row, row.cells) for row in rows[-1:]]
    if len(rows) == 1:
        (row,) = rows
        old = {pair for old_row in earlier for pair in _rounded(old_row, row.cells)}
        return [_unclear(row, [name for name, _ in old & _rounded(row, row.cells)])]

    shared = _names(rows) & _names(earlier)
    unclaimed = Counter(_rounded(row, shared) for row in earlier)
    own: list[Row] = []
    for row in rows:
        values = _rounded(row, shared)
        if not values or not unclaimed[values]:
            own.append(row)
            continue
        unclaimed[values] -= 1
        added = {name: cell for name, cell in row.cells.items() if name not in shared}
        if row is rows[-1]:
            own.append(_unclear(row, shared))
        elif added:
            own.append(Row(row.line, added))
    return own


def _names(rows: Sequence[Row]) -> set[str]:
    return {name for row in rows for name in row.cells}


def _rounded(row: Row, names: Collection[str]) -> frozenset[tuple[str, str]]:
    """A row's values, to the digits that survive being read as float32 and written again."""
    numbers = {name: cell for name, cell in row.cells.items() if name in names and isinstance(cell, float)}
    return frozenset((name, f"{number:.6g}") for name, number in numbers.items())


def _unclear(row: Row, names: Collection[str]) -> Row:
    return Row(row.line, {name: _EARLIER if name in names else cell for name, cell in row.cells.items()})


@dataclass(frozen=True)
class MetricsFile:
    name: str
    """As messages show it."""
    modified: int
    rows: Sequence[Mapping[str, float | None]]


def in_number_order(paths: Collection[Path]) -> list[Path]:
    """Sort so that `checkpoint-500` comes before `checkpoint-1500`."""

    def parts(path: Path) -> list[str | float]:
        return [float(part) if index % 2 else part for index, part in enumerate(_NUMBER.split(str(path)))]

    return sorted(paths, key=parts)


def without_last_value(files: Sequence[MetricsFile], required: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield each metric whose last value several files dispute, with the reason.

    Files follow each other only if their names differ in a number alone, and the highest was written last.
    """
    for metric in required:
        last_values = {file.name: row[metric] for file in files for row in file.rows if metric in row}
        if len(set(last_values.values())) < 2:
            continue
        *others, last = (file for file in files if file.name in last_values)
        for other in others:
            if not _is_series(other.name, last.name) or other.modified > last.modified:
                reason = f"{other.name} and {last.name} both hold it; make metrics_file match only one"
                yield metric, f"the last {metric} is unclear, as {reason}"
                break


def _is_series(first: str, second: str) -> bool:
    first_parts, second_parts = _NUMBER.split(first), _NUMBER.split(second)
    if first_parts[::2] != second_parts[::2]:
        return False
    numbered = zip(first_parts[::2], first_parts[1::2], second_parts[1::2], strict=False)
    return not any(_SIDE_BY_SIDE.search(text) for text, one, other in numbered if one != other)
