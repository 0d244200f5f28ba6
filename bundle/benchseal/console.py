"""Reports go to standard output, progress to standard error. Neither shows keys or obeys a stranger."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import click

from benchseal.format.records import encode
from benchseal.secrets.scanner import without_secrets

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Escape all that a terminal would obey."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def show(text: str = "") -> None:
    """Print part of a report."""
    click.echo(inert(without_secrets(text)))


def say(text: str = "") -> None:
    """Print progress or a warning."""
    click.echo(inert(without_secrets(text)), err=True)


def _width(text: str) -> int:
    """Count the columns that a text takes in a terminal."""
    if text.isascii():
        return len(text)
    spacing = [character for character in text if not unicodedata.combining(character)]
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)


def table_lines(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Align rows in columns, for a terminal."""
    printed = [[inert(cell).replace("\t", "\\t") for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*printed, strict=True)]
    for row in printed:
        cells = (cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        yield ("  " + "  ".join(cells)).rstrip()


def show_json(document: object) -> None:
    """Print a JSON document. JSON lets some control characters stand as they are, so escape those too."""
    text = without_secrets(encode(document).decode())
    text = _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    click.echo(text.encode(), nl=False)
