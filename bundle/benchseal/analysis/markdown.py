"""Blocks as Markdown in which a stranger's text stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from benchseal.analysis.blocks import Block, Code, Diff, Heading, TextTable
from benchseal.format.text import one_line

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


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n".join(line for block in blocks for line in _markdown(block))
