"""Tables that a reader can sort, filter and take away as CSV."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from markupsafe import Markup

from benchseal.format.text import duration as duration
from benchseal.format.text import percent
from benchseal.protocols.shared.rates import wilson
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

    def html(
        self, *, name: str | None = None, search: bool = True, choose: Collection[str] = (), kind: str = ""
    ) -> Markup:
        """Draw the table. With a `name`, which stands for it in the address, it can be sorted.

        With `search` it can also be filtered: by text, and by the columns in `choose`.
        """
        name = name if len(self.rows) > 1 else None
        is_packed = name is not None and len(self.rows) > MOST_DRAWN and "stacked" not in kind
        drawn = self.rows[:FIRST_ROWS] if is_packed else self.rows
        cut = f"Without JavaScript, only the first {FIRST_ROWS} of {len(self.rows):,} rows are shown."
        return _box(
            kind,
            self._element(drawn, _cell, kind, choose, data_name=name, data_filter=name if search else None),
            (data(_packed(self.rows)), tag("noscript", aside(cut))) if is_packed else None,
        )

    def _element(
        self,
        rows: Iterable[Row],
        draw: Callable[[Cell | Value, str | None, str | None], Markup],
        kind: str,
        choose: Collection[str] = (),
        **attributes: str | None,
    ) -> Markup:
        styles = ["bs-number" if self._is_numeric(index) else None for index in range(len(self.columns))]
        labels = [title if "stacked" in kind else None for title in self.columns]
        head = (
            _header(title, style, title in choose) for title, style in zip(self.columns, styles, strict=True)
        )
        body = (tag("tr", map(draw, row, styles, labels)) for row in rows)
        return tag(
            "table", tag("thead", tag("tr", head)), tag("tbody", body), class_="bs-table", **attributes
        )

    def _is_numeric(self, index: int) -> bool:
        found = False
        for row in self.rows:
            value = _value(row[index])
            if isinstance(value, str):
                return False
            found = found or value is not None
        return found


def _box(kind: str, *content: Content) -> Markup:
    return tag("div", *content, class_=" bs-".join(("bs-scroll", *kind.split())), tabindex="0")


@lru_cache(maxsize=256, typed=True)
def _header(title: str, style: str | None, is_choice: bool) -> Markup:
    return tag("th", title, scope="col", class_=style, data_choose=is_choice)


def _value(cell: Cell | Value) -> Value:
    return cell.value if isinstance(cell, Cell) else cell


def _shown(cell: Cell | Value) -> Content:
    if isinstance(cell, Cell):
        return cell.shown
    return cell if isinstance(cell, str) else number(cell)


def _plain_cell(cell: Cell | Value, style: str | None, label: str | None) -> Markup:
    if style or label:
        return tag("td", _shown(cell), class_=style, data_column=label)
    return tag("td", _shown(cell))


def _cell(cell: Cell | Value, style: str | None, label: str | None) -> Markup:
    """Draw a cell with its value and rank, for `tables.js` to sort, filter and write as CSV."""
    if isinstance(cell, str):
        return _plain_cell(cell, style, label)
    value = _value(cell)
    rank = str(cell.rank) if isinstance(cell, Cell) and cell.rank is not None else None
    text = "" if value is None else str(value)
    inner = html(_shown(cell))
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
            cell = Cell(cell, _shown(cell))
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


def score_cell(value: bool | float | None) -> Cell:
    return verdict(value) if isinstance(value, bool) else Cell(value, number(value))


def linked(value: str | int, target: str) -> Cell:
    return Cell(value, link(target, value))


def table(columns: Sequence[str], rows: Iterable[Row], *, kind: str = "") -> Markup:
    """Draw a table that is only read: it cannot be sorted or downloaded."""
    whole = Table(columns, list(rows))
    return _box(kind, whole._element(whole.rows, _plain_cell, kind))


def csv_link(path: str, numbers: Table) -> Markup:
    """Make the button that downloads `numbers`, which must be the last table drawn before it.

    The browser writes the file from the rows that the table shows, and names it as `path` ends.
    """
    count = len(numbers.rows)
    words = "Download its one row as CSV" if count == 1 else f"Download all {count:,} rows as CSV"
    return tag("button", words, type="button", class_="bs-csv", value=path.rpartition("/")[2])


def listing(folder: str, name: str, rows: Table, choose: Collection[str] = (), kind: str = "long") -> Markup:
    """A long table under the heading whose anchor is `name`."""
    return html(
        rows.html(name=name, choose=choose, kind=kind),
        aside(csv_link(f"{folder}/{name}.csv", rows)),
    )
