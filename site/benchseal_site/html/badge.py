"""A README badge: the result, its claim, and what the claim rests on."""

import unicodedata
from collections.abc import Sequence

from benchseal.format.claims import Claim
from benchseal_site.html.markup import clip, tag

_CLAIM_COLOURS: dict[Claim, str] = {
    "none": "#b3400a",
    "smoke": "#7d5800",
    "executed": "#0b63ad",
    "real-data": "#00694d",
    "local-benchmark": "#00694d",
}


def badge(result: str, claim: Claim, basis: Sequence[str]) -> bytes:
    parts = (
        (result, "#24292f"),
        (claim, _CLAIM_COLOURS[claim]),
        (", ".join(clip(part, 70) for part in basis), "#59636e"),
    )
    shapes, left = [], 0
    for whole, colour in parts:
        text = clip(" ".join(whole.split()), 140)
        length = round(sum(11 if unicodedata.east_asian_width(sign) in "WF" else 6.1 for sign in text))
        shapes += [
            tag("rect", x=str(left), width=str(length + 14), height="20", fill=colour),
            tag(
                "text", text, x=str(left + 7), y="14", textLength=str(length), lengthAdjust="spacingAndGlyphs"
            ),
        ]
        left += length + 14
    return tag(
        "svg",
        tag("title", f"{result}: {claim} ({', '.join(basis)})"),
        tag("g", shapes, fill="#fff", font_family="Verdana,DejaVu Sans,sans-serif", font_size="11"),
        xmlns="http://www.w3.org/2000/svg",
        width=str(left),
        height="20",
        viewBox=f"0 0 {left} 20",
        role="img",
    ).encode()
