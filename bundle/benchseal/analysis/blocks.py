"""A report as blocks of plain text, which a terminal, Markdown or a page can show."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def without_empty_columns(self) -> "TextTable":
        kept = [index for index in range(len(self.header)) if any(row[index] for row in self.rows)]
        return TextTable(
            [self.header[index] for index in kept], [[row[i] for i in kept] for row in self.rows]
        )


@dataclass(frozen=True)
class Diff:
    text: str


@dataclass(frozen=True)
class Code:
    """Lines that keep their form: commands, a message or a log."""

    text: str


Block = str | Heading | TextTable | Diff | Code
