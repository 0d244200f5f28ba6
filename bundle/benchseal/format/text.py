"""Names, counts and dates as they appear in messages."""

from collections.abc import Sequence
from datetime import UTC, datetime

from benchseal.format.records import Problem

LISTED = 40


def one_line(text: str) -> str:
    """Escape line ends and bytes that are no text, so that a file's name cannot pass for a report's lines."""
    return text.encode(errors="backslashreplace").decode().replace("\n", "\\n")


def printable(problem: Problem) -> Problem:
    """Give a problem whose place and message are one line each."""
    return Problem(problem.code, one_line(problem.place), one_line(problem.message))


def counted(count: int, noun: str) -> str:
    """Give `1 task` or `2,000 tasks`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(names: Sequence[str], most: int = LISTED, separator: str = ", ") -> str:
    """Join the first few names, and count the rest: `a, b and 3 more`, or `a; b; and 3 more`."""
    more = f"{separator.strip(', ')} and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + more


def percent(passed: float, total: int) -> str:
    """Give a rate such as `53.5%`. Rounding never makes it 100% or 0%."""
    rate = passed / total
    return f"{min(max(rate, 0.001), 0.999) if 0 < passed < total else rate:.1%}"


def day(instant: int) -> str:
    """Give the UTC date of an instant in milliseconds. Results without a date have the instant 0."""
    if not instant:
        return "undated"
    return datetime.fromtimestamp(instant / 1000, UTC).date().isoformat()


def duration(milliseconds: int) -> str:
    """Give a time such as `850 ms`, `12.5 s` or `2 h 5 min`."""
    if milliseconds < 1000:
        return f"{milliseconds} ms"
    if milliseconds < 59_950:
        return f"{milliseconds / 1000:.1f} s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
