"""A test log as the next request quotes it."""

import re


def as_quoted(log: str, name: str, *places: str) -> str:
    """Drop a log's timings, and shorten each of the `places` of the task's folder to its name."""
    log = re.sub(r"\bin \d+\.\d+s\b", "", log)
    for place in places:
        log = log.replace(place, name)
    return "\n".join(log.splitlines())
