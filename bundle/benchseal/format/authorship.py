"""What a checker found when they ran a bundle's replies through the weights that it names."""

from collections.abc import Collection
from typing import Literal

from benchseal.format.provenance import Machine
from benchseal.format.records import Count, Instant, Record, Sha256

AuthorshipVerdict = Literal["consistent", "contradicted", "inconclusive"]


class UnitAuthorship(Record, frozen=True):
    """All the replies of one unit, judged by the worst of them."""

    runner: str
    unit: str
    passed: bool
    """Whether the unit earned a pass."""
    verdict: AuthorshipVerdict
    detail: str
    replies: Count
    tokens: Count
    """Those that were scored."""
    largest_margin: float


class AuthorshipOutcome(Record, frozen=True, omit_defaults=True):
    verdict: AuthorshipVerdict
    checked: Instant
    machine: Machine
    benchseal_version: str
    weights: str
    """As the checker named them."""
    files: dict[str, Sha256]
    """The hash of each file that was loaded."""
    device: str
    dtype: str
    sample: Count | None
    """How many units of each runner were drawn; None if all were checked."""
    seed: str | None
    manifest_sha256: Sha256
    findings: tuple[UnitAuthorship, ...]
    by_own_server: bool = False
    """Whether the checker's server scored the replies. That it had the run's weights is then their word."""

    def count(self, verdict: AuthorshipVerdict, runner: str | None = None) -> int:
        """Count the units with a verdict, in one runner or in all."""
        return sum(found.verdict == verdict and runner in (None, found.runner) for found in self.findings)


def worst(verdicts: Collection[AuthorshipVerdict]) -> AuthorshipVerdict:
    """Join verdicts. The whole is consistent only if there are parts, and each of them is."""
    if "contradicted" in verdicts:
        return "contradicted"
    return "consistent" if set(verdicts) == {"consistent"} else "inconclusive"
