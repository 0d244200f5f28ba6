"""HTML in which a bundle's text stays text: all that is not `Markup` is escaped."""

import json
import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from typing import Literal, TypeAlias

from markupsafe import Markup, escape

Content: TypeAlias = "str | int | Iterable[Content] | None"
Tone = Literal["checked", "good", "bad", "warn", "plain", "absent", "declared"]

ROOT = "\x00"
"""Stands in a link for the way up to the site's root, until the page knows its depth. No text holds it."""

_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_NOT_PLAIN = re.compile(f"[&<>'\"{_UNSEEN.pattern[1:]}")

_as_markup: Callable[[str], Markup] = partial(str.__new__, Markup)
"""What `Markup(text)` gives, in a third of the time. A site has millions of elements."""


def visible(text: str) -> str:
    """Text with each character that could hide or reorder its neighbours spelled out."""
    if text.replace("\n", "").isprintable():
        return text
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], text)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def html(*content: Content) -> Markup:
    return _as_markup("".join(map(_piece, content)))


def _piece(content: Content) -> str:
    if isinstance(content, Markup):
        return content
    if content is None:
        return ""
    if isinstance(content, str):
        return escape(visible(content)) if _NOT_PLAIN.search(content) else content
    if isinstance(content, int):
        return f"{content:,}"
    return "".join(map(_piece, content))


@cache
def _attribute(key: str) -> str:
    return key.rstrip("_").replace("_", "-")


def _opening(name: str, attributes: dict[str, str | bool | None]) -> str:
    opening = f"<{name}"
    for key, value in attributes.items():
        if value is not None and value is not False:
            opening += f' {_attribute(key)}="{"" if value is True else _piece(value)}"'
    return f"{opening}>"


def tag(name: str, /, *content: Content, **attributes: str | bool | None) -> Markup:
    """Make an element, and escape its content.

    `class_` is `class` and `data_x` is `data-x`. An attribute that is None or False is left out.
    """
    opening = _opening(name, attributes) if attributes else f"<{name}>"
    inner = _piece(content[0]) if len(content) == 1 else "".join(map(_piece, content))
    return _as_markup(f"{opening}{inner}</{name}>")


def void(name: str, /, **attributes: str | bool | None) -> Markup:
    return Markup(_opening(name, attributes))


def _address(target: str) -> Markup:
    """`target` is a path from the site's root, or a place on this page: never another site or a script."""
    return _as_markup(f"{'' if target.startswith(('#', '?')) else ROOT}{_piece(target)}")


def link(target: str, *content: Content, **attributes: str | bool | None) -> Markup:
    return tag("a", *content, href=_address(target), **attributes)


def image(target: str, description: str, kind: str | None = None) -> Markup:
    return void("img", src=_address(target), alt=description, class_=kind)


def script(target: str) -> Markup:
    return tag("script", src=_address(target), defer=True)


def data(value: object, name: str | None = None) -> Markup:
    """Embed JSON for a script to read. Nothing in it can end the element, or open a comment."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    text = re.sub("(?i)<(?=!|/?script)", r"\\u003c", text)
    # Links in it get the way to the site's root, as those of the page do.
    text = text.replace('href=\\"\\u0000', f'href=\\"{ROOT}')
    return tag("script", Markup(text), type="application/json", id=name)


def joined(items: Iterable[Content], separator: str = ", ") -> Markup:
    return _as_markup(str.join(_piece(separator), map(_piece, items)))


def code(text: str) -> Markup:
    return tag("code", text)


def muted(*content: Content) -> Markup:
    return tag("span", *content, class_="bs-muted")


def under(content: Content) -> Markup | None:
    """Make a quiet line below a cell's main content, unless it would be empty."""
    return tag("span", content, class_="bs-line bs-muted") if content else None


@lru_cache(maxsize=256, typed=True)
def chip(text: str, tone: Tone) -> Markup:
    """Make a small label for a state. Each tone has its own sign or outline, so none relies on colour."""
    return tag("span", text, class_=f"bs-chip bs-{tone}")


def heading(title: str, anchor: str | None = None, searched: str | None = None) -> Markup:
    """With `searched`, the search lists this part of its page by itself, for its title and those words."""
    return tag("h2", title, id=anchor, data_searched=searched)


def paragraph(*content: Content) -> Markup:
    return tag("p", *content)


def aside(*content: Content) -> Markup:
    return tag("p", *content, class_="bs-aside")


def first_of(shown: int, total: int, what: str) -> Markup | None:
    """Say that a list was cut short, if it was."""
    return aside(f"These are the first {shown} of {total:,} {what}.") if shown < total else None


def notice(tone: Tone, title: str, *content: Content) -> Markup:
    return tag("div", tag("strong", title), " ", *content, class_=f"bs-notice bs-{tone}")


def bullets(items: Iterable[Content]) -> Markup:
    return tag("ul", (tag("li", item) for item in items))


def facts(*pairs: tuple[str, Content]) -> Markup:
    """Make a list of names and values. A pair whose value is None is left out."""
    rows = ((tag("dt", name), tag("dd", value)) for name, value in pairs if value is not None)
    return tag("dl", rows, class_="bs-facts")


def folded(title: Content, *content: Content, open_: bool = False) -> Markup:
    return tag("details", tag("summary", title), *content, class_="bs-fold", open=open_)


def side_by_side(*content: Content) -> Markup:
    return tag("div", *content, class_="bs-columns")


def tile(label: str, value: Content, detail: Content, target: str) -> Markup:
    """Make one large number that links to its records."""
    return link(
        target,
        tag("span", label, class_="bs-label"),
        tag("span", value, class_="bs-value"),
        muted(detail),
        class_="bs-tile",
    )


def tiles(*content: Content) -> Markup:
    return tag("div", *content, class_="bs-tiles")


def commands(*lines: str) -> Markup:
    """Text to copy: the theme gives it a button."""
    return tag("div", tag("pre", tag("code", "\n".join(lines))), class_="highlight bs-commands")
