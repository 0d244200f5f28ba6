"""Add a further link of the chain to the replay of a unit, and mark what this machine failed to check."""

from collections.abc import Callable

from benchseal.errors import BadEvidence, BenchsealError, CannotProceed, MachineFault
from benchseal.format.replay import Link
from benchseal_runners.api import Replayed

STOPPED = "stopped by a fault here: "
"""Starts the detail of a unit or link that this machine began to check, and could not finish."""


def why_not(error: BenchsealError, *, had_begun: bool = False) -> str:
    """Say in one line why something was not replayed. Any error after a unit `had_begun` is a fault."""
    line = " ".join(str(error).split())
    return STOPPED + line if had_begun or isinstance(error, MachineFault) else line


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
        link = Link(name, "not-replayed", why_not(error))
    except BadEvidence as error:
        link = Link(name, "disagreed", error.cause)
        verdict, detail = link.verdict, link.detail
    links = (*replayed[2:], link)
    return verdict, detail, *links
