"""The English in which released protocols store a deviation. Frozen, as their summaries are.

Today's code holds a deviation's values, and newer protocols store those.
"""

from pathlib import Path

from msgspec.structs import asdict, replace

from benchseal.format.claims import Deviation, Summary
from benchseal.format.records import Record, decode


class _Released(Record, frozen=True):
    protocols: frozenset[str]
    phrases: dict[str, tuple[str, str]]
    """The stored `expected` and `actual`, by code, or by code and actual value."""


RELEASED = decode(Path(__file__).with_suffix(".json").read_bytes(), _Released)
_CHANGED_BUDGET = ("each lesson's own", "{actual}")


def as_signed(summary: Summary, planned: tuple[Deviation, ...]) -> Summary:
    """Give a summary as its protocol stores it. The `planned` deviations stay as they are."""
    if summary.protocol not in RELEASED.protocols:
        return summary
    stored = (one if one in planned else _phrased(one) for one in summary.deviations)
    return replace(summary, deviations=tuple(dict.fromkeys(stored)))


def _phrased(deviation: Deviation) -> Deviation:
    phrases = RELEASED.phrases.get(f"{deviation.code} {deviation.actual}") or RELEASED.phrases.get(
        deviation.code
    )
    if phrases is None and not deviation.expected:
        phrases = _CHANGED_BUDGET
    if phrases is None:
        return deviation
    values = asdict(deviation)
    if deviation.code == "prompts":
        values["actual"] = deviation.actual.replace(", ", " and ")
    expected, actual = (phrase.format(**values) for phrase in phrases)
    return replace(deviation, expected=expected, actual=actual, subject="", count=0, total=0)
