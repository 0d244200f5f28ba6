"""Compare a sealed test log with what the same tests print here, since a log could carry a hint."""

import re
from collections import Counter
from collections.abc import Iterable

_DURATION = r"(?:\d+m )?\d+(?:\.\d+)? ?(?:ms|s|sec)\b"
_VARYING = tuple(
    (re.compile(pattern), fixed)
    for pattern, fixed in (
        (r"\x1b\[[0-9;]*[A-Za-z]", ""),
        (r" \(\d:\d\d:\d\d\)", ""),  # pytest, after a minute
        (rf"(?:, estimated| in)? ?\(?(?<![\w.]){_DURATION}\)?", ""),
        (r"\b0x[0-9a-f]{1,16}\b\??", "0x"),
        (r"(?<= id=')\d{12,15}(?='>)", ""),  # a Python mock's address
        (r"(?m)^> Task :(?:test|compileJava|compileTestJava)$", ""),  # Gradle's heading, if a task is slow
        (r"\bgoroutine \d+", "goroutine"),
        (r"' \(\d+\) panicked", "' panicked"),  # Rust's thread id
        (r"(?<=-)[0-9a-f]{16}\b", ""),  # Cargo's hash, which follows the folder
        (r"/tmp/(?:go-build\d+|cc\w{6}|rustc\w{6})", "/tmp/"),
        (r"(?<=bash: line \d:) +\d+", ""),  # the process that a signal ended
        (r"\d{4}-\d\d-\d\d[T ]\d\d[:_]\d\d[:_]\d\d(?:[._]\d+)?Z?", ""),
        (r"={3,}", "==="),  # pytest fills a line around its time
    )
)
_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"[^\W\d_]{3,}")
_SHORTEST_TELLING_LINE = 12


def steady_lines(log: str) -> Counter[str]:
    """Return a log's lines without times, addresses and temporary names. Tests may run in any order."""
    for pattern, fixed in _VARYING:
        log = pattern.sub(fixed, log)
    return Counter(" ".join(line.split()) for line in log.splitlines() if line.strip())


def foreign_lines(sealed: str, ours: Iterable[str]) -> list[str]:
    """Return the lines of a sealed log that none of our logs has, even with other numbers in it."""
    known = {_NUMBER.sub("0", line) for log in ours for line in steady_lines(log)}
    return [line for line in steady_lines(sealed) if _NUMBER.sub("0", line) not in known]


def new_words(foreign: Iterable[str], innocent: Iterable[str]) -> list[str]:
    """Return the foreign lines with a word that no `innocent` text has. A set in another order has none."""
    harmless = "\n".join(innocent)
    return [line for line in foreign if any(word not in harmless for word in _WORD.findall(line))]


def quoted_solution(foreign: Iterable[str], reference: Iterable[str], innocent: Iterable[str]) -> str | None:
    """Return a line of the reference if foreign lines hold two or more that no `innocent` text holds."""
    suspect = "\n".join(foreign)
    harmless = "\n".join(line for text in innocent for line in steady_lines(text))
    lines = dict.fromkeys(line for text in reference for line in steady_lines(text))
    quoted = [
        line
        for line in lines
        if len(line) >= _SHORTEST_TELLING_LINE and line in suspect and line not in harmless
    ]
    return quoted[0] if len(quoted) > 1 else None
