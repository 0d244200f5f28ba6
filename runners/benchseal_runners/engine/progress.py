"""Progress, with the time left, on standard error."""

import sys
from typing import Any, NoReturn

from tqdm import tqdm


def progress(label: str, total: int, done: int = 0) -> "tqdm[NoReturn]":
    """A terminal gets a live bar; a log file gets a line every half minute."""
    interval: dict[str, Any] = {} if sys.stderr.isatty() else {"mininterval": 30, "maxinterval": 600}
    return tqdm(desc=label, total=total, initial=done, smoothing=0, unit="", **interval)
