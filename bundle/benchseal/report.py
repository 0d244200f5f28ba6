"""The report of `verify`: what the verifier decided, with the words for it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from benchseal.bag.layout import PAYLOAD
from benchseal.errors import NeedsUpgrade
from benchseal.format.claims import Claim, Deviation, Status
from benchseal.format.records import Problem, Record, plain
from benchseal.format.text import one_line, printable
from benchseal.signing.keys import KeySource
from benchseal.signing.statements import Authorship, BundleKind, Replay, Signer, Timestamp
from benchseal.verifier.checks import Paths, judge, open_evidence
from benchseal.verifier.links import AuthorshipStatus, authorship_status, model_of
from benchseal.verifier.results import Verdict
from benchseal.verifier.summaries import RunnerOutcome
from benchseal.wording import meaning_of
from benchseal.wording.meaning import Meaning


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
        meaning_of(outcome),
        machines,
        plain(summary),
        name,
        str(authorship) if name else None,
    )


def verify(
    bundle: str | os.PathLike[str],
    *,
    keys: KeySource | Iterable[KeySource] = (),
    require: str | Iterable[str] = (),
    replays: Paths = (),
    disclosed: Paths = (),
    authorships: Paths = (),
    timestamp: str | os.PathLike[str] | None = None,
    authority_cert: str | os.PathLike[str] | None = None,
) -> Report:
    """Check a bundle's zip or folder, or a run folder. The arguments are those of `benchseal verify`.

    Wrong evidence gives a report with problems. `CannotProceed` means that it could not be judged.
    """
    trusted = [keys] if isinstance(keys, str | os.PathLike) else list(keys)
    required = [require] if isinstance(require, str) else require
    report = check_all(bundle, trusted, required, replays, disclosed, authorships, timestamp, authority_cert)
    if report.verdict == "unsupported":
        raise NeedsUpgrade.of(report.unsupported)
    return report


def check_all(
    bundle: str | os.PathLike[str],
    keys: Sequence[KeySource],
    require: Iterable[str] = (),
    replays: Paths = (),
    disclosed: Paths = (),
    authorships: Paths = (),
    timestamp: str | os.PathLike[str] | None = None,
    authority_cert: str | os.PathLike[str] | None = None,
) -> Report:
    """Make every check, and report also on evidence of which some needs a newer benchseal."""
    with open_evidence(Path(bundle), keys) as found:
        judged = judge(found, keys, require, replays, disclosed, authorships, timestamp, authority_cert)
        runners = {
            name: runner_report(outcome, judged.authorships) for name, outcome in found.outcomes.items()
        }
        return Report(
            path=one_line(os.fspath(bundle)),
            verdict=judged.verdict,
            name=found.run.manifest.name if found.run and found.run.manifest and runners else None,
            kind=found.kind,
            manifest_sha256=found.manifest_sha256,
            files=len(found.files.names) if found.files else 0,
            signers=found.signers,
            problems=judged.problems,
            warnings=(
                *found.warnings,
                *_score_warnings(runners),
                *_disagreements(judged.replays),
                *_contradictions(judged.authorships),
            ),
            runners=runners,
            withheld={PAYLOAD + name: digest for name, digest in found.withheld.items()},
            disclosed=judged.disclosed,
            replays=judged.replays,
            unsupported=dict(found.run.unknown) if found.run else {},
            authorships=judged.authorships,
            timestamp=judged.timestamp,
        )


def _score_warnings(runners: Mapping[str, RunnerReport]) -> Iterator[Problem]:
    for name, runner in runners.items():
        if runner.meaning.understated:
            yield Problem("understated", name, runner.meaning.understated)
        if runner.meaning.differs:
            yield Problem("stated-differs", name, runner.meaning.differs)


def _disagreements(replays: Iterable[Replay]) -> Iterator[Problem]:
    for replay in replays:
        for finding in replay.outcome.findings:
            if finding.verdict == "disagreed":
                cause = f"the replay by {replay.signer.fingerprint} disagrees: {finding.detail}"
                yield printable(Problem("disagreement", f"{finding.runner} {finding.unit}", cause))


def _contradictions(checks: Iterable[Authorship]) -> Iterator[Problem]:
    for check in checks:
        for finding in check.outcome.findings:
            if finding.verdict == "contradicted":
                cause = (
                    f"{check.signer.fingerprint} found that the weights did not write it: {finding.detail}"
                )
                yield printable(Problem("authorship", f"{finding.runner} {finding.unit}", cause))
