"""The English in which released protocols store a deviation. Frozen, as their summaries are.

Today's code holds a deviation's values, and newer protocols store those.
"""

from msgspec.structs import asdict, replace

from benchseal.format.claims import Deviation, Summary

WITH_PHRASES = frozenset(
    {
        *("anchors-v1", "course-v1", "course-v2", "imported-v1", "ipo-v1", "ipo-v2", "items-v1"),
        *("mnist-real-v1", "mnist-real-v2", "polyglot-v1", "polyglot-v2", "rlvr-v1"),
        *("selfcheck-v1", "selfcheck-v2"),
    }
)

_MNIST_OVERRIDE = ("each lesson's own", "{actual}")
_SELFCHECK = "a passing self-check"
_PHRASES = {
    "aider": ("{expected}", "{subject}, source {actual}"),
    "carried": ("done in this run", "{count} from {actual}"),
    "context-unchecked": ("the server states its context", "it does not"),
    "limits": ("all enforced", "not enforced: {actual}"),
    "order": ("the fixed order", "the publisher's own"),
    "prompts": ("upstream's", "the publisher's {actual}"),
    "reference-timeout": ("every reference within {expected} s of CPU", "out of time: {actual}"),
    "restarted": ("each unit started once", "started again: {actual}"),
    "resumed": ("1 sitting", "{actual} sittings"),
    "second-try": ("one try", "{subject} failed beside other tasks, and passed alone"),
    "selfcheck absent": (_SELFCHECK, "there is no self-check"),
    "selfcheck uncovered": (_SELFCHECK, "the self-check does not cover {subject}"),
    "selfcheck failed": (_SELFCHECK, "the reference of {subject} failed the self-check"),
    "selfcheck other-sandbox": (_SELFCHECK, "the self-check ran in another sandbox"),
    "selfcheck other-toolchain": (_SELFCHECK, "the self-check had another toolchain for {subject}"),
    "selfcheck-elsewhere": ("the same machine", "another machine"),
    "test-threads": (
        "{expected} processes",
        "{count:,} more for the threads that the tests of {subject} start",
    ),
    "toolchain": ("{subject} {expected}", "{subject} {actual}"),
}
"""The stored `expected` and `actual`, by code, or by code and actual value."""


def as_signed(summary: Summary, planned: tuple[Deviation, ...]) -> Summary:
    """Give a summary as its protocol stores it. The `planned` deviations stay as they are."""
    if summary.protocol not in WITH_PHRASES:
        return summary
    stored = (one if one in planned else _phrased(one) for one in summary.deviations)
    return replace(summary, deviations=tuple(dict.fromkeys(stored)))


def _phrased(deviation: Deviation) -> Deviation:
    phrases = _PHRASES.get(f"{deviation.code} {deviation.actual}") or _PHRASES.get(deviation.code)
    if phrases is None and not deviation.expected:
        phrases = _MNIST_OVERRIDE
    if phrases is None:
        return deviation
    values = asdict(deviation)
    if deviation.code == "prompts":
        values["actual"] = deviation.actual.replace(", ", " and ")
    expected, actual = (phrase.format(**values) for phrase in phrases)
    return replace(deviation, expected=expected, actual=actual, subject="", count=0)
