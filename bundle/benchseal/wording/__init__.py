"""Verified results in words. Nothing here is stored, and no decision rests on it, so it may improve freely.

Each protocol's family has a module of its name here, with a function `describe`.
"""

from importlib import import_module
from weakref import WeakKeyDictionary

from benchseal.console import table_lines
from benchseal.format.records import Record
from benchseal.protocols import family_of
from benchseal.verifier.standing import DECLARED, Standing
from benchseal.verifier.summaries import RunnerOutcome

MOST_ROWS = 40


class Meaning(Record, frozen=True):
    """A summary in words, for display. It is never stored, so its wording may improve."""

    headline: str
    behind: str = ""
    """The model or device that the claim is about."""
    shows: tuple[str, ...] = ()
    does_not_show: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()
    """What the publisher states and nobody can check from the bundle."""
    understated: str = ""
    """Why the score is lower than the model earned, if the transcripts show that."""
    differs: str = ""
    """Which numbers that another harness states are not what its own samples give, with both values."""
    checked: str = ""
    """For another harness's results: how many of its numbers could be checked, and with what verdicts."""
    table: tuple[tuple[str, ...], ...] = ()
    """The results, with the header first, where no single score is the headline."""

    def table_lines(self) -> list[str]:
        """Give the table for a terminal. A long one is cut short."""
        more = len(self.table) - 1 - MOST_ROWS
        rest = [f"  and {more:,} more rows, which benchseal export gives"] if more > 0 else []
        return [*table_lines(self.table[: MOST_ROWS + 1]), *rest]


_DESCRIBED: WeakKeyDictionary[RunnerOutcome, Meaning] = WeakKeyDictionary()


def meaning_of(outcome: RunnerOutcome, standing: Standing = DECLARED) -> Meaning:
    """Put a runner's summary in words. It may read transcripts, so call it while the bundle is open."""
    if outcome not in _DESCRIBED:
        _DESCRIBED[outcome] = _describe(outcome)
    meaning = _DESCRIBED[outcome]
    if standing.counts:
        return meaning
    nothing = (f"Anything: the run is {standing.level}.",)
    headline = f"{standing.level}; it had stated: {meaning.headline}"
    return Meaning(headline, meaning.behind, does_not_show=nothing, declared=meaning.declared)


def _describe(outcome: RunnerOutcome) -> Meaning:
    if outcome.evidence is None:
        return Meaning(
            headline="could not start" if outcome.summary.status == "failed" else "not run",
            does_not_show=("Anything: this runner produced no records.",),
        )
    family = import_module(f"{__name__}.{family_of(outcome.protocol.name)}")
    try:
        meaning: Meaning = family.describe(outcome.evidence, outcome.summary)
    except Exception as fault:
        # The summary has been checked, and a fault in a sentence about it is no verdict on the evidence.
        return Meaning(headline=f"see its summary.json, which could not be put in words ({fault!r})")
    return meaning
