"""Read one value of a metric, as scripts, loggers and spreadsheets write it."""

import math
import re
from dataclasses import dataclass

# What `str` gives for a tensor or an array of one number, in torch, numpy, JAX and TensorFlow.
_WRAPPED = re.compile(
    r"(?:(?:tf\.)?tensor|(?:device)?array|(?:np|numpy)\.(?:float|int)\d*)\(\[*([^,()\[\]]+)\]*(?:,\s*\w+=.*)?\)"
    r"|\[+([^,\[\]]+)\]+",
    re.IGNORECASE,
)
_NOT_FINITE = re.compile(
    r"[-+]?(?:\.?(?:nan|inf)|nan\(\w*\)|\u221e|1\.#(?:ind|inf|[qs]nan)\d*)", re.IGNORECASE
)
_FRACTION = re.compile(r"(\d+) ?/ ?(\d+)")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_DECIMAL_COMMA = re.compile(r"[-+]?(?:\d+|\d{1,3}(?:[. \u00a0\u202f]\d{3})+),\d+(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[,' \u00a0\u202f]\d{3})+(?:\.\d+)?")


@dataclass(frozen=True)
class Unreadable:
    """A value that is no number. It is recorded as not finite, so that no earlier value stands in for it."""

    text: str
    why: str = "is not a number"


Cell = float | Unreadable
"""The float may be NaN or infinite."""


def has_decimal_comma(text: str) -> bool:
    """Say whether this number's comma can only be a decimal one."""
    text = text.strip().removesuffix("%").strip()
    return bool(_DECIMAL_COMMA.fullmatch(text)) and not _THOUSANDS_OR_DECIMALS.fullmatch(text)


def read_cell(text: str, *, decimal_comma: bool = False) -> Cell:
    """Read a number. `85%` and `17/20` are both 0.85.

    `1,234` is read only with `decimal_comma`, which says that other numbers of its file have one.
    """
    written = text.strip()
    number = written.replace("\u2212", "-")
    wrapped = _WRAPPED.fullmatch(number)
    if wrapped:
        number = (wrapped[1] or wrapped[2]).strip()
    is_percent = number.endswith("%")
    number = number.removesuffix("%").strip()
    if _NOT_FINITE.fullmatch(number):
        return math.nan
    fraction = _FRACTION.fullmatch(number)
    if fraction and float(fraction[2]):
        return float(fraction[1]) / float(fraction[2])
    if _THOUSANDS_OR_DECIMALS.fullmatch(number) and not decimal_comma:
        return Unreadable(written, "may have a decimal comma or a thousands separator; write it with a point")
    if _DECIMAL_COMMA.fullmatch(number):
        number = re.sub(r"[.\s]", "", number).replace(",", ".")
    elif _GROUPED.fullmatch(number):
        number = re.sub(r"[,'\s]", "", number)
    try:
        value = float(number)
    except ValueError:
        return Unreadable(written)
    # Without the rounding, 99.2% would be 0.9920000000000001.
    return float(f"{value / 100:.15g}") if is_percent else value


@dataclass(frozen=True)
class Row:
    """The values that one line reports."""

    line: int
    cells: dict[str, Cell]
