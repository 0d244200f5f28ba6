"""What a replayer found when they did a bundle's checkable work again."""

from typing import Literal

from benchseal.format.provenance import Machine
from benchseal.format.records import Count, Instant, Record, Sha256
from benchseal.format.run_folder import RunnerName

ReplayVerdict = Literal["agreed", "disagreed", "not-replayed"]


class Finding(Record, frozen=True):
    runner: RunnerName
    unit: str
    verdict: ReplayVerdict
    detail: str


class ReplayOutcome(Record, frozen=True):
    replayed: Instant
    machine: Machine
    benchseal_version: str
    sandbox: str
    sample: Count | None
    """How many units of each runner were picked at random; None if all were replayed."""
    seed: str | None
    manifest_sha256: Sha256
    """Of the bundle's `manifest-sha256.txt`."""
    findings: tuple[Finding, ...]

    def count(self, verdict: ReplayVerdict, runner: RunnerName | None = None) -> int:
        return sum(found.verdict == verdict and runner in (None, found.runner) for found in self.findings)
