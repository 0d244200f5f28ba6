"""Add a further link of the chain to the replay of a unit."""

from collections.abc import Callable

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.replay import Link
from benchseal_runners.api import Replayed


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
        link = Link(name, "not-replayed", " ".join(str(error).split()))
    except BadEvidence as error:
        link = Link(name, "disagreed", error.cause)
        verdict, detail = link.verdict, link.detail
    links = (*replayed[2:], link)
    return verdict, detail, *links
