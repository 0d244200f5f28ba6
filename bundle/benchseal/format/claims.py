"""The ladder of claims, and what every summary holds."""

from typing import Literal, get_args

from benchseal.format.records import Count, Record

Claim = Literal["none", "smoke", "executed", "real-data", "local-benchmark"]
CLAIMS: tuple[Claim, ...] = get_args(Claim)
"""From weakest to strongest."""

CLAIM_WORDS: dict[Claim, str] = {
    "none": "no result",
    "smoke": "a trial, not a score",
    "executed": "complete, unpinned data",
    "real-data": "complete, pinned public data",
    "local-benchmark": "complete, full protocol",
}
"""Each claim in a few words, for display."""

Status = Literal["planned", "incomplete", "failed", "complete"]


def at_least(claim: Claim, wanted: Claim) -> bool:
    """Say whether a claim is as strong as the one wanted."""
    return CLAIMS.index(claim) >= CLAIMS.index(wanted)


class Deviation(Record, frozen=True, omit_defaults=True):
    """A difference from the protocol, as values: a number, a name, or names with commas between them.

    Its effect is `lowering` if it can lower the claim, which is for the user's own choices, and else `noted`.
    """

    code: str
    effect: Literal["noted", "lowering"]
    expected: str
    actual: str
    subject: str = ""
    """The task, tool or parameter that it is about."""
    count: Count = 0
    total: Count = 0
    """How many units, requests or threads it concerns, and of how many."""

    def __str__(self) -> str:
        """Give the form that attestations and exports store. To display one, use `deviation_sentence`."""
        about = f" {self.subject}" if self.subject else ""
        return f"{self.code}{about}: {self.actual} (protocol: {self.expected}; {self.effect})"


class Summary(Record, frozen=True):
    """Each runner's summary adds its own fields, with the defaults that describe a run of nothing."""

    protocol: str
    status: Status
    claim: Claim
    deviations: tuple[Deviation, ...]
    reason: str | None
    """Why the runner was left out or stopped early, copied from its journal."""
