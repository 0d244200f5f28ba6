"""A report as blocks of plain text, which a terminal, Markdown or a page can show."""

from collections.abc import Sequence
from dataclasses import dataclass

LISTED = 40


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Diff:
    text: str


Block = str | Heading | TextTable | Diff


def some(names: Sequence[str]) -> str:
    """Join names with commas, and count those past the first `LISTED`."""
    more = f" and {len(names) - LISTED} more" if len(names) > LISTED else ""
    return ", ".join(names[:LISTED]) + more
