"""What the checks give back: opened evidence for other commands, and the report of `verify`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from benchseal.bag.layout import TAG_MANIFEST
from benchseal.bag.reader import Bag
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.claims import Claim, Deviation, Meaning, Status
from benchseal.format.files import Files
from benchseal.format.records import Problem, Record, plain
from benchseal.signing.statements import (
    Authorship,
    BundleKind,
    Replay,
    SignedAuthorship,
    SignedReplay,
    Signer,
    Timestamp,
)
from benchseal.verifier.links import AuthorshipStatus, authorship_status, model_of
from benchseal.verifier.summaries import Run, RunnerOutcome


@dataclass(frozen=True)
class Verification:
    """What `open_evidence` found.

    Its files can be read only inside `open_evidence`. Believe nothing else while there are `problems`.
    """

    path: Path
    sealed: bool
    problems: tuple[Problem, ...]
    warnings: tuple[Problem, ...] = ()
    kind: BundleKind | None = None
    """None if there is no seal that can be read."""
    run: Run | None = None
    bag: Bag | None = None

    @property
    def signers(self) -> tuple[Signer, ...]:
        return self.bag.signers if self.bag else ()

    @property
    def trusted(self) -> bool:
        """Whether a key that the user gave has sealed this."""
        return any(signer.trusted for signer in self.signers)

    @property
    def manifest_sha256(self) -> str | None:
        """What identifies a bundle's content, however it is packed and whoever signed it."""
        return self.bag.seal.manifest_sha256 if self.bag and self.bag.seal else None

    @property
    def files(self) -> Files | None:
        """The run folder, or the publisher's own files."""
        return self.bag.payload if self.bag else self.run.files if self.run else None

    @property
    def withheld(self) -> Mapping[str, str]:
        return self.files.withheld if self.files else {}

    def raise_problems(self) -> None:
        if self.problems:
            lines = (f"{self.path} does not verify:", *(f"  {problem}" for problem in self.problems))
            raise BadEvidence("\n".join(lines))

    def sound_run(self) -> Run:
        """Give the recomputed run. Raises if there is any problem, or if the bundle holds no run."""
        self.raise_problems()
        if self.run is None:
            raise CannotProceed(f"{self.path} holds its publisher's own files, not a benchseal run.")
        self.run.require_known()
        return self.run

    def replays(self, candidates: Iterable[SignedReplay]) -> tuple[Replay, ...]:
        """Those of the replays that are about this bundle, each once."""
        own = (found for found in candidates if found.outcome.manifest_sha256 == self.manifest_sha256)
        return tuple(dict.fromkeys(found.judged(self.signers) for found in own))

    def authorships(self, candidates: Iterable[SignedAuthorship]) -> tuple[Authorship, ...]:
        """Keep the checks of authorship that are about this bundle, each once."""
        own: list[Authorship] = []
        for found in candidates:
            judged = found.judged(self.signers)
            if found.outcome.manifest_sha256 == self.manifest_sha256 and judged not in own:
                own.append(judged)
        return tuple(own)

    def stamped_bytes(self) -> bytes:
        """Read what a timestamp of this bundle is taken over."""
        self.raise_problems()
        if self.bag is None:
            raise CannotProceed(f"{self.path} is not sealed.", "Seal it first, with benchseal seal.")
        return self.bag.whole.read(TAG_MANIFEST)

    def write_zip(self, target: Path) -> None:
        """Write the bundle as `seal` did, with only what was signed, to a path that ends in `.zip`."""
        from benchseal.sealing.writer import members, staged

        self.raise_problems()
        if self.bag is None:
            raise CannotProceed(f"{self.path} is not sealed.", "Seal it first, with benchseal seal.")
        with staged(members(self.bag.whole), target):
            pass


Verdict = Literal["verified", "untrusted", "unsealed", "failed", "unsupported"]
"""The last: nothing is wrong, but some of it needs a newer benchseal."""


class RunnerReport(Record, frozen=True):
    """One runner's claim, as derived from its raw records."""

    protocol: str
    status: Status
    claim: Claim
    deviations: tuple[Deviation, ...]
    meaning: Meaning
    machines: tuple[str, ...]
    summary: dict[str, Any]
    model: str | None = None
    """As the publisher declares it."""
    authorship: str | None = None
    """Whether the model's authorship is only declared, or who checked it. None without a model."""


class Report(Record, frozen=True):
    """The result of `verify`.

    It is true only if the verdict is `verified`: nothing is wrong, and a key that you gave has sealed it.
    """

    path: str
    verdict: Verdict
    kind: BundleKind | None
    manifest_sha256: str | None
    files: int
    signers: tuple[Signer, ...]
    problems: tuple[Problem, ...]
    warnings: tuple[Problem, ...]
    runners: dict[str, RunnerReport]
    """Empty if the evidence itself has a problem: no claim rests on that."""
    withheld: dict[str, str]
    """The SHA-256 of each file that was left out."""
    disclosed: dict[str, tuple[str, ...]]
    """For each file that you gave, the withheld files that it is."""
    replays: tuple[Replay, ...]
    unsupported: dict[str, str] = msgspec.field(default_factory=dict)
    """Why each runner that needs a newer benchseal was not checked."""
    name: str | None = None
    """The one that the publisher gave the run. None also if the evidence has a problem."""
    authorships: tuple[Authorship, ...] = ()
    timestamp: Timestamp | None = None

    def __bool__(self) -> bool:
        return self.verdict == "verified"


def runner_report(outcome: RunnerOutcome, authorships: Sequence[Authorship] = ()) -> RunnerReport:
    """Put a recomputed runner into the form that `verify` reports."""
    summary = outcome.summary
    machines = tuple(map(str, outcome.evidence.machines)) if outcome.evidence else ()
    model = model_of(outcome.evidence)
    name = str(model) if model else getattr(summary, "model_name", None)
    # An imported run names a model, but holds no request that could be checked.
    authorship = authorship_status(outcome.evidence, authorships) or AuthorshipStatus("declared")
    return RunnerReport(
        summary.protocol,
        summary.status,
        summary.claim,
        summary.deviations,
        outcome.meaning,
        machines,
        plain(summary),
        name,
        str(authorship) if name else None,
    )
