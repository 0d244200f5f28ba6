"""Print blocks for a terminal, or as Markdown."""

import re
from collections.abc import Iterable

import click

from benchseal.analysis.blocks import Block, Code, Diff, Heading, TextTable
from benchseal.analysis.markdown import as_markdown
from benchseal.console import show, table_lines
from benchseal.format.text import one_line

markdown_option = click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")


def _text(block: Block) -> Iterable[str]:
    match block:
        case Heading(text):
            return "", one_line(text)
        case TextTable(header, rows):
            return table_lines([[one_line(cell) for cell in row] for row in (header, *rows)])
        case Diff(text) | Code(text):
            # Indented, so that no line of a stranger's can pass for one of the report's.
            return (f"    {line}" if line else "" for line in re.split("\r?\n", text.rstrip("\r\n")))
    return (f"  {one_line(block)}",)


def show_blocks(blocks: Iterable[Block], *, markdown: bool) -> None:
    text = as_markdown(blocks) if markdown else "\n".join(line for block in blocks for line in _text(block))
    show(text.removeprefix("\n"))
