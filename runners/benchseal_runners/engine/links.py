"""Add a further link of the chain to the replay of a unit, and mark what this machine failed to check."""

from collections.abc import Callable

from benchseal.errors import BadEvidence, BenchsealError, CannotProceed, MachineFault
from benchseal.format.replay import Link
from benchseal_runners.api import Replayed


def why_not(error: BenchsealError, *, stopped: bool) -> str:
    """Say in one line why something was not replayed."""
    line = " ".join(str(error).split())
    return f"stopped by a fault here: {line}" if stopped else line


def with_link(replayed: Replayed, name: str, check: Callable[[], str]) -> Replayed:
    """Run a check that says what agreed, or raises `BadEvidence`, or `CannotProceed` if it cannot judge.

    A link that disagrees makes its unit disagree. A unit that already does is checked no further.
    """
    verdict, detail = replayed[:2]
    if verdict == "disagreed":
        return replayed
    try:
        link = Link(name, "agreed", check())
    except CannotProceed as error:
        stopped = isinstance(error, MachineFault)
        link = Link(name, "not-replayed", why_not(error, stopped=stopped), stopped)
    except BadEvidence as error:
        link = Link(name, "disagreed", error.cause)
        verdict, detail = link.verdict, link.detail
    links = (*replayed[2:], link)
    return verdict, detail, *links
