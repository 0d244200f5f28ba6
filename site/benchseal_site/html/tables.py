"""Tables that a reader can sort, filter and take away as CSV."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from benchseal.analysis.spreadsheet import to_csv
from benchseal.format.text import duration as duration
from benchseal.format.text import percent
from benchseal.protocols.shared.rates import wilson
from benchseal_site.build.staging import Staging
from benchseal_site.html.markup import Content, Tone, aside, chip, data, html, link, muted, tag, visible

MOST_DRAWN = 400
"""A browser grows slow with more rows. A longer listing holds them as data, and draws a batch at a time."""
FIRST_ROWS = 20
"""What a longer listing shows without JavaScript."""

Value = str | int | float | None

_TAG = re.compile("<[^>]*>")


@dataclass(frozen=True)
class Cell:
    """`value` is filtered, written to CSV and, unless there is a `rank`, sorted. The reader sees `shown`."""

    value: Value
    shown: Content
    rank: float | None = None


Row = Sequence[Cell | Value]


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Row]

    def csv(self) -> bytes:
        # Without this mark, Excel reads UTF-8 as the local code page.
        return b"\xef\xbb\xbf" + to_csv(self.columns, ([_value(cell) for cell in row] for row in self.rows))

    def html(
        self, *, name: str | None = None, search: bool = True, choose: Collection[str] = (), kind: str = ""
    ) -> Markup:
        """Draw the table. With a `name`, which stands for it in the address, it can be sorted.

        With `search` it can also be filtered: by text, and by the columns in `choose`.
        """
        numeric = [self._is_numeric(index) for index in range(len(self.columns))]
        classes = ["bs-number" if is_numeric else None for is_numeric in numeric]
        head = (
            tag("th", title, scope="col", class_=style, data_choose=title in choose)
            for title, style in zip(self.columns, classes, strict=True)
        )
        labels = [title if "stacked" in kind else None for title in self.columns]
        name = name if len(self.rows) > 1 else None
        is_packed = name is not None and len(self.rows) > MOST_DRAWN and "stacked" not in kind
        drawn = self.rows[:FIRST_ROWS] if is_packed else self.rows
        table = tag(
            "table",
            tag("thead", tag("tr", head)),
            tag("tbody", (tag("tr", map(_cell, row, classes, labels)) for row in drawn)),
            class_="bs-table",
            data_name=name,
            data_filter=name if search else None,
        )
        cut = f"Without JavaScript, only the first {FIRST_ROWS} of {len(self.rows):,} rows are shown."
        return tag(
            "div",
            table,
            (data(_packed(self.rows)), tag("noscript", aside(cut))) if is_packed else None,
            class_=" ".join(f"bs-{one}" for one in ("scroll", *kind.split())),
            tabindex="0",
        )

    def _is_numeric(self, index: int) -> bool:
        values = [value for row in self.rows if (value := _value(row[index])) is not None]
        return bool(values) and all(isinstance(value, int | float) for value in values)


def _value(cell: Cell | Value) -> Value:
    return cell.value if isinstance(cell, Cell) else cell


def _cell(cell: Cell | Value, style: str | None, label: str | None) -> Markup:
    if isinstance(cell, str):
        return tag("td", cell, data_column=label)
    value = _value(cell)
    shown = cell.shown if isinstance(cell, Cell) else number(cell)
    rank = str(cell.rank) if isinstance(cell, Cell) and cell.rank is not None else None
    text = "" if value is None else str(value)
    inner = html(shown)
    is_evident = _TAG.sub("", inner) == str(html(text))
    return tag(
        "td", inner, class_=style, data_value=None if is_evident else text, data_rank=rank, data_column=label
    )


def _packed(rows: Iterable[Row]) -> dict[str, object]:
    """Pack rows for `tables.js`, with each distinct cell and each piece of markup once.

    A row lists the numbers of its cells. A cell is its value, the number of its shape, and perhaps its rank.
    A shape is HTML in which the character 1 stands for the value.
    """
    shapes: dict[str, int] = {}
    cells: dict[tuple[object, ...], int] = {}

    def numbered(cell: Cell | Value) -> int:
        if not isinstance(cell, Cell):
            cell = Cell(cell, cell if isinstance(cell, str) else number(cell))
        text = "" if cell.value is None else visible(str(cell.value))
        shown, escaped = str(html(cell.shown)), str(html(text))
        shape = "\x01" if shown == escaped else shown.replace(f">{escaped}<", ">\x01<", 1)
        rank = () if cell.rank is None else (str(cell.rank),)
        return cells.setdefault((text, shapes.setdefault(shape, len(shapes)), *rank), len(cells))

    numbers = [[numbered(cell) for cell in row] for row in rows]
    return {"shapes": list(shapes), "cells": list(cells), "rows": numbers}


def number(value: float | None) -> Content:
    if value is None:
        return muted("\N{EN DASH}")
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"


def size(count: int) -> str:
    for unit, factor in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= factor:
            return f"{count / factor:.1f} {unit}"
    return f"{count} bytes"


def seconds(milliseconds: int | None) -> Cell:
    """For a column whose name says that it holds seconds."""
    if milliseconds is None:
        return Cell(None, number(None))
    return Cell(milliseconds / 1000, f"{milliseconds / 1000:,.2f}")


def exit_code(value: int | None) -> str:
    return "none: it ran out of time" if value is None else str(value)


def rate(passed: int, total: int) -> str:
    if not total:
        return "no tasks"
    return f"{percent(passed, total)}, 95% interval {wilson(passed, total).as_percent()}"


def state(text: str, tone: Tone) -> Cell:
    return Cell(text, chip(text, tone))


def verdict(passed: bool) -> Cell:
    return state("passed", "good") if passed else state("failed", "bad")


def linked(value: str | int, target: str) -> Cell:
    return Cell(value, link(target, value))


def table(columns: Sequence[str], rows: Iterable[Row], *, kind: str = "") -> Markup:
    return Table(columns, list(rows)).html(kind=kind)


def csv_link(staging: Staging, path: str, numbers: Table) -> Markup:
    count = len(numbers.rows)
    words = "Download its one row as CSV" if count == 1 else f"Download all {count:,} rows as CSV"
    return link(staging.file(path, numbers.csv()), words, download=True)


def listing(
    staging: Staging, folder: str, name: str, rows: Table, choose: Collection[str] = (), kind: str = "long"
) -> Markup:
    """A long table under the heading whose anchor is `name`."""
    unfiltered = ", whatever the filter" if len(rows.rows) > 1 else None
    return html(
        rows.html(name=name, choose=choose, kind=kind),
        aside(csv_link(staging, posixpath.normpath(f"{folder}/{name}.csv"), rows), unfiltered),
    )
