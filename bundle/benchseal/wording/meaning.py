"""What each protocol's `describe` gives."""

from benchseal.console import table_lines
from benchseal.format.records import Record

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
