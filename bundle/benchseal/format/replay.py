"""What a replayer found when they did a bundle's checkable work again."""

from collections import Counter
from typing import Literal

from benchseal.format.provenance import Machine
from benchseal.format.records import Count, Instant, Record, Sha256
from benchseal.format.run_folder import RunnerName

ReplayVerdict = Literal["agreed", "disagreed", "not-replayed"]

CONVERSATION = "conversation"


class Link(Record, frozen=True, omit_defaults=True):
    """A further check of one unit: its `conversation` with the model, or its `training`."""

    name: str
    verdict: ReplayVerdict
    detail: str
    stopped: bool = False
    """Whether a fault of the replayer's machine, such as a full disk, kept it from being checked."""


class Finding(Record, frozen=True, omit_defaults=True):
    runner: RunnerName
    unit: str
    verdict: ReplayVerdict
    """`disagreed` also if one of the links is."""
    detail: str
    links: tuple[Link, ...] = ()
    stopped: bool = False
    """The same as a link's."""

    def link_agreed(self, name: str) -> bool:
        return any(link.name == name and link.verdict == "agreed" for link in self.links)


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

    def link_counts(self, runner: RunnerName) -> dict[str, Counter[ReplayVerdict]]:
        """Count one runner's verdicts on each further link, by the link's name."""
        counts: dict[str, Counter[ReplayVerdict]] = {}
        for found in self.findings:
            for link in found.links if found.runner == runner else ():
                counts.setdefault(link.name, Counter())[link.verdict] += 1
        return counts
