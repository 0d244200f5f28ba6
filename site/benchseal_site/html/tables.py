"""Tables that a reader can sort, filter and take away as CSV."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from benchseal.analysis.spreadsheet import to_csv
from benchseal.format.text import percent
from benchseal.protocols.shared.rates import wilson
from benchseal_site.build.staging import Staging
from benchseal_site.html.markup import Content, Tone, aside, chip, html, link, muted, tag

MAX_ROWS = 12_000
"""A browser grows slow with more. The CSV file has them all."""

Value = str | int | float | None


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
        self,
        *,
        sort: bool = False,
        filter_at: str | None = None,
        choose: Collection[str] = (),
        kind: str = "",
    ) -> Markup:
        """`filter_at` is the table's anchor, through which links filter by the columns in `choose`."""
        numeric = [self._is_numeric(index) for index in range(len(self.columns))]
        classes = ["bs-number" if is_numeric else None for is_numeric in numeric]
        head = (
            tag("th", name, scope="col", class_=style, data_choose=name in choose)
            for name, style in zip(self.columns, classes, strict=True)
        )
        labels = [name if "stacked" in kind else None for name in self.columns]
        body = (tag("tr", map(_cell, row, classes, labels)) for row in self.rows)
        table = tag(
            "table",
            tag("thead", tag("tr", head)),
            tag("tbody", body),
            class_="bs-table",
            data_sort=sort and len(self.rows) > 1,
            data_filter=filter_at if len(self.rows) > 1 else None,
        )
        return tag(
            "div", table, class_=" ".join(f"bs-{name}" for name in ("scroll", *kind.split())), tabindex="0"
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
    return tag("td", shown, class_=style, data_value=text, data_rank=rank, data_column=label)


def number(value: float | None) -> Content:
    if value is None:
        return muted("\N{EN DASH}")
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"


def duration(milliseconds: int) -> str:
    if milliseconds < 1000:
        return f"{milliseconds} ms"
    if milliseconds < 59_950:
        return f"{milliseconds / 1000:.1f} s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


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
    return link(staging.file(path, numbers.csv()), "Download as CSV", download=True)


def listing(
    staging: Staging, folder: str, name: str, rows: Table, choose: Collection[str] = (), kind: str = "long"
) -> Markup:
    """A long table under the heading whose anchor is `name`."""
    shown = Table(rows.columns, rows.rows[:MAX_ROWS])
    cut = f"The first {MAX_ROWS:,} of {len(rows.rows):,} rows. " if len(rows.rows) > MAX_ROWS else None
    return html(
        shown.html(sort=True, filter_at=name, choose=choose, kind=kind),
        aside(cut, csv_link(staging, f"{folder}/{name}.csv", rows)),
    )
