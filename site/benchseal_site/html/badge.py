"""A README badge: the result, its claim, and what the claim rests on, in as many rows as a phone needs."""

import unicodedata
from collections.abc import Sequence

from benchseal_site.html.markup import Tone, clip, tag

MOST_WIDTH = 320
_PADDING, _HEIGHT = 7, 20
_COLOURS: dict[Tone | None, str] = {
    None: "#24292f",
    "checked": "#00694d",
    "good": "#00694d",
    "plain": "#0b63ad",
    "warn": "#7d5800",
    "bad": "#c21f12",
    "absent": "#59636e",
    "declared": "#59636e",
}


def _length(text: str) -> int:
    return round(sum(11 if unicodedata.east_asian_width(sign) in "WF" else 6.1 for sign in text))


def _fitted(whole: str) -> str:
    text = clip(" ".join(whole.split()), 60)
    while _length(text) + 2 * _PADDING > MOST_WIDTH:
        text = clip(text, len(text) - 1)
    return text


def badge(parts: Sequence[tuple[str, Tone | None]]) -> bytes:
    """Draw the parts in order. The first is the result, and takes the colour of bad news in any other."""
    is_bad = any(tone == "bad" for _, tone in parts)
    placed = []
    left = top = 0
    for index, (whole, tone) in enumerate(parts):
        text = _fitted(whole)
        width = _length(text) + 2 * _PADDING
        if left + width > MOST_WIDTH:
            left, top = 0, top + _HEIGHT
        placed.append((text, _COLOURS["bad" if is_bad and not index else tone], left, top))
        left += width
    right = max(x + _length(text) + 2 * _PADDING for text, _, x, _ in placed)
    # Each part fills the rest of its row, and the next one covers it.
    shapes = (
        (
            tag("rect", x=str(x), y=str(y), width=str(right - x), height=str(_HEIGHT), fill=colour),
            tag(
                "text",
                text,
                x=str(x + _PADDING),
                y=str(y + 14),
                textLength=str(_length(text)),
                lengthAdjust="spacingAndGlyphs",
            ),
        )
        for text, colour, x, y in placed
    )
    return tag(
        "svg",
        tag("title", "; ".join(text for text, _ in parts)),
        tag("g", shapes, fill="#fff", font_family="Verdana,DejaVu Sans,sans-serif", font_size="11"),
        xmlns="http://www.w3.org/2000/svg",
        width=str(right),
        height=str(top + _HEIGHT),
        viewBox=f"0 0 {right} {top + _HEIGHT}",
        role="img",
    ).encode()
