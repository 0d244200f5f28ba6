"""What each unit in flight is doing, as its own thread reports it to the live view."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Activity:
    """One unit in flight."""

    doing: str = "running"
    began: float = field(default_factory=time.monotonic)


_CURRENT: ContextVar[Activity] = ContextVar("activity")


@contextmanager
def reporting_to(activity: Activity) -> Iterator[None]:
    """Send this thread's `doing` to one unit's line."""
    token = _CURRENT.set(activity)
    try:
        yield
    finally:
        _CURRENT.reset(token)


@contextmanager
def doing(what: str) -> Iterator[None]:
    """Show this beside the thread's unit, such as `running the tests`. Outside a unit it has no effect."""
    activity = _CURRENT.get(Activity())
    before, activity.doing = activity.doing, what
    try:
        yield
    finally:
        activity.doing = before
