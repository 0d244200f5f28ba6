"""Reports go to standard output, progress to standard error, and a stranger's text controls neither."""

import re
from collections.abc import Iterator, Sequence

import click

from benchseal.format.records import encode

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _inert(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def show(text: str = "") -> None:
    """Print part of a report."""
    click.echo(_inert(text))


def say(text: str = "") -> None:
    """Print progress or a warning."""
    click.echo(_inert(text), err=True)


def table_lines(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Align rows in columns, for a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield ("  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))).rstrip()


def show_json(document: object) -> None:
    click.echo(encode(document), nl=False)
