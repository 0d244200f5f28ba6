"""What the checks give back: opened evidence, and the verdict on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from benchseal.bag.layout import TAG_MANIFEST
from benchseal.bag.reader import Bag
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.files import Files
from benchseal.format.records import Problem
from benchseal.signing.findings import Findings
from benchseal.signing.statements import BundleKind, Signer, Timestamp
from benchseal.verifier.standing import Standing, standing_of
from benchseal.verifier.summaries import Run, RunnerOutcome

Verdict = Literal["verified", "untrusted", "unsealed", "failed", "refuted", "retracted", "unsupported"]
"""The last: nothing is wrong, but some of it needs a newer benchseal."""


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
    findings: Findings = ()
    """Those of the signed files given that are about this bundle."""
    timestamp: Timestamp | None = None
    disclosed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    unmet: tuple[Problem, ...] = ()
    """What is wrong with anything that was given, or required, beside the evidence."""

    @property
    def verdict(self) -> Verdict:
        level = self.standing().level
        if not self.problems and (level == "refuted" or level == "retracted"):
            return level
        if self.problems or self.unmet:
            return "failed"
        if self.run and self.run.unknown:
            return "unsupported"
        if self.trusted:
            return "verified"
        return "untrusted" if self.sealed else "unsealed"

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

    @property
    def outcomes(self) -> Mapping[str, RunnerOutcome]:
        """Each runner's recomputed summary. Evidence with a problem has none: no claim rests on that."""
        return self.run.runners if self.run and not self.problems else {}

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

    def standing(self, runner: str | None = None) -> Standing:
        """Give a runner's standing. That of no runner only says whether the run is refuted or retracted."""
        return standing_of(self.outcomes.get(runner) if runner else None, self.findings)

    def stamped_bytes(self) -> bytes:
        """Read what a timestamp of this bundle is taken over."""
        self.raise_problems()
        if self.bag is None:
            raise CannotProceed(f"{self.path} is not sealed.", "Seal it first, with benchseal seal.")
        return self.bag.whole.read(TAG_MANIFEST)
