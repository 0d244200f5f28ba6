"""Print blocks for a terminal, or as Markdown in which a stranger's text stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence

import click

from benchseal.analysis.blocks import Block, Code, Diff, Heading, TextTable
from benchseal.console import show, table_lines
from benchseal.format.text import one_line

markdown_option = click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")

_ACTIVE = re.compile(r"[\\`*_\[\]<>|~&#$!]|\A[-+=]|(?<=\d)[.)](?= |\Z)")
# Code hosts turn these into mentions and links even when they are escaped.
_LINKING = re.compile(r"@|#(?=\d)|:(?=//)|www(?=\.)")


def _escaped(text: str) -> str:
    return _LINKING.sub(r"\g<0>&#8203;", _ACTIVE.sub(r"\\\g<0>", one_line(text).strip()))


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escaped, cells))} |"


def _markdown(block: Block) -> Iterator[str]:
    match block:
        case Heading(text):
            yield f"### {_escaped(text)}"
        case TextTable(header, rows):
            yield from (_row(header), "|---" * len(header) + "|", *map(_row, rows))
        case Diff(text) | Code(text):
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
            yield from (f"{fence}diff" if isinstance(block, Diff) else fence, text.rstrip("\n"), fence)
        case str():
            yield _escaped(block)
    yield ""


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
    lines = (line for block in blocks for line in (_markdown if markdown else _text)(block))
    show("\n".join(lines).removeprefix("\n"))
