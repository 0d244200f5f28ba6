"""Read a metrics file that is a table: CSV with commas, semicolons or tabs."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice, pairwise

from benchseal_runners.course.cells import Row, Unreadable, has_decimal_comma, read_cell

HEADER_WITHIN = 50
"""Lines. Titles and comments may stand above it."""

_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average", "avg"}


def table_rows(text: str, required: Collection[str]) -> list[Row]:
    """Read the rows below the header. An empty cell reports nothing, unless it stands for a NaN.

    A logger that appends may write a header again, with other columns. It names the rows below it.
    """
    delimiter, header_line, header = _header(text, required)
    body = [
        (line, cells)
        for line, cells in _lines(text, delimiter)
        if line >= header_line and (cells == header or cells[0].lower().rstrip(":") not in _TOTALS)
    ]
    decimal_comma = any("," in cell and has_decimal_comma(cell) for _, cells in body for cell in cells)
    names: set[str] = set()
    rows = []
    for line, cells in body:
        if cells == header or (names.intersection(cells) and not _has_number(cells)):
            header = cells
            _refuse_repeated_names(line, header)
            names.update(filter(None, header), required)
        else:
            rows.append(_row(line, header, cells, decimal_comma))
    for name in sorted(names):
        _mark_empty_ending(name, rows)
    return rows


def _refuse_repeated_names(line: int, header: list[str]) -> None:
    twice = sorted({name for name in header if name and header.count(name) > 1})
    if twice:
        raise ValueError(f"line {line} has two columns called {twice[0]}")


def _row(line: int, header: list[str], cells: list[str], decimal_comma: bool) -> Row:
    if any(cells[len(header) :]):
        raise ValueError(f"line {line} has more cells than the header")
    filled = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
    row = Row(line, {name: read_cell(cell, decimal_comma=decimal_comma) for name, cell in filled.items()})
    if any(header[len(cells) :]):
        unclear = Unreadable("", "is unclear, as the row has fewer cells than the header")
        row.cells.update(dict.fromkeys(filter(None, header[1:]), unclear))
    return row


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Give each row with its line's number. Blank rows and comments are left out."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        # A table of one column writes an empty cell as "".
        if any(cells) or row == [""]:
            is_comment = cells[0].startswith("# ") and not any(cells[1:])
            if not is_comment:
                yield reader.line_num, cells


def _has_number(cells: list[str]) -> bool:
    return any(isinstance(read_cell(cell, decimal_comma=True), float) for cell in cells)


def _header(text: str, required: Collection[str]) -> tuple[str, int, list[str]]:
    """Find the delimiter, and the row that names the most required metrics or else stands above numbers."""
    candidates = []
    for delimiter in ",;\t":
        start = [*islice(_lines(text, delimiter), HEADER_WITHIN), (0, [])]
        for (line, cells), (_, below) in pairwise(start):
            named = sum(name in cells or name.rpartition(".")[2] in cells for name in required)
            if named or not _has_number(cells):
                fit = (named, _has_number(below), sum(map(bool, cells)))
                candidates.append((fit, delimiter, line, cells))
    if not candidates:
        raise ValueError("no line names the columns")
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _mark_empty_ending(name: str, rows: list[Row]) -> None:
    """Name an empty cell that ends a column which was filled in all rows like it: pandas writes NaN so.

    A sparse logger's empty cells differ. Their rows report something else, or such gaps came earlier too.
    """
    filled = [index for index, row in enumerate(rows) if name in row.cells]
    if not filled:
        return
    last = filled[-1]
    beside = rows[last].cells.keys() - {name}
    gaps = [index for index, row in enumerate(rows) if row.cells.keys() <= beside]
    if gaps and gaps[0] > last:
        rows[gaps[-1]].cells[name] = Unreadable("", "is empty, though the rows above have a value")
