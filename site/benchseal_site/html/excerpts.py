"""Logs, replies and diffs on a page: folded to a size that a phone can show."""

import difflib
import re
from collections.abc import Callable

from markupsafe import Markup

from benchseal.format.text import counted
from benchseal_site.html.markup import Content, aside, html, link, muted, tag

SHOWN_CHARACTERS = 16_000
HELD_CHARACTERS = 100_000
"""A page holds a text up to this long whole, so that the site needs no second copy of it."""
DIFFED_LINES = 2_000
"""Comparing takes quadratic time, so longer files are shown without it."""

Whole = str | Callable[[str], str]
"""The address of the file that is this text. For a text that lies inside a record, what gives it a file."""

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_LINE_KINDS = {"+": "ins", "-": "del", "@": "i"}


def excerpt(text: str, whole: Whole, *, limit: int = SHOWN_CHARACTERS) -> Markup:
    """Show the start and the end of a text, with the rest folded or, if it is huge, left out."""
    if not text.strip():
        return aside("Empty.")
    if len(text) <= limit:
        return _block(_readable(text))
    start, end = limit // 2, len(text) - (limit - limit // 2)
    if len(text) <= HELD_CHARACTERS:
        rest = _rest(end - start, _readable(text[start:end]))
    else:
        rest = tag(
            "span", f"{end - start:,} characters left out here. ", _whole(text, whole), class_="bs-gap"
        )
    return _block(_readable(text[:start]), rest, _readable(text[end:]))


def diff(before: str, after: str, whole: Whole) -> Markup:
    if before == after:
        return aside("Unchanged.")
    old, new = (text.replace("\r\n", "\n").split("\n") for text in (before, after))
    if old == new:
        return aside("Only the line ends changed.")
    if max(len(old), len(new)) > DIFFED_LINES:
        return html(aside("Too long to compare here; this is the new file."), excerpt(after, whole))
    return patch("\n".join(list(difflib.unified_diff(old, new, lineterm=""))[2:]), whole)


def patch(text: str, whole: Whole) -> Markup:
    """A unified diff, with its added and removed lines marked."""
    lines = _readable(text[:HELD_CHARACTERS]).split("\n")
    marked = (tag(_LINE_KINDS[line[0]], line) if line[:1] in _LINE_KINDS else f"{line}\n" for line in lines)
    cut = len(text) > HELD_CHARACTERS
    return _block(
        marked, tag("span", muted("Cut here. "), _whole(text, whole), class_="bs-gap") if cut else None
    )


def _rest(count: int, text: str) -> Markup:
    title = tag("summary", f"Show {counted(count, 'more character')}", class_="bs-gap")
    return tag("details", title, text, class_="bs-fold")


def _whole(text: str, whole: Whole) -> Markup:
    return link(whole if isinstance(whole, str) else whole(text), "Open the whole file")


def _readable(text: str) -> str:
    return _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def _block(*content: Content) -> Markup:
    # A browser drops the line end that directly follows <pre>, which must not be the text's own.
    return tag("pre", "\n", *content, class_="bs-text", tabindex="0")
