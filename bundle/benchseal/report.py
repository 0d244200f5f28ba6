"""The report of `verify`: what the verifier decided, with the words for it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from benchseal.bag.layout import PAYLOAD
from benchseal.errors import NeedsUpgrade
from benchseal.format.authorship import AuthorshipOutcome
from benchseal.format.claims import Claim, Deviation, Status
from benchseal.format.records import Problem, Record, plain
from benchseal.format.replay import ReplayOutcome
from benchseal.format.text import one_line, printable
from benchseal.signing.findings import Findings, Signed, of_kind
from benchseal.signing.keys import KeySource
from benchseal.signing.statements import BundleKind, Retraction, Signer, Timestamp
from benchseal.verifier.checks import Paths, judge, open_evidence
from benchseal.verifier.results import Verdict, Verification
from benchseal.verifier.standing import DECLARED, LinkCheck, Standing, disputes, withdraws
from benchseal.verifier.summaries import RunnerOutcome
from benchseal.wording import Meaning, meaning_of
from benchseal.wording.standing import link_text, objection, withdrawal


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
    standing: Standing = DECLARED


class Report(Record, frozen=True):
    """The result of `verify`.

    It is true only if the verdict is `verified`: nothing is wrong, a key that you gave has sealed it, and
    none has refuted or retracted it.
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
    replays: tuple[Signed[ReplayOutcome], ...]
    unsupported: dict[str, str] = msgspec.field(default_factory=dict)
    """Why each runner that needs a newer benchseal was not checked."""
    name: str | None = None
    """The one that the publisher gave the run. None also if the evidence has a problem."""
    authorships: tuple[Signed[AuthorshipOutcome], ...] = ()
    retractions: tuple[Signed[Retraction], ...] = ()
    timestamp: Timestamp | None = None

    @property
    def findings(self) -> Findings:
        return (*self.replays, *self.authorships, *self.retractions)

    def __bool__(self) -> bool:
        return self.verdict == "verified"


def _runner_report(outcome: RunnerOutcome, standing: Standing) -> RunnerReport:
    summary = outcome.signed
    machines = tuple(map(str, outcome.evidence.machines)) if outcome.evidence else ()
    name = str(outcome.model) if outcome.model else getattr(summary, "model_name", None)
    # An imported run names a model, but holds no request that could be checked.
    authorship = link_text(standing.authorship or LinkCheck("authorship", 0))
    if any(dispute.code == "authorship" for dispute in standing.refutations):
        authorship = "authorship contradicted"
    return RunnerReport(
        summary.protocol,
        summary.status,
        summary.claim,
        outcome.summary.deviations,
        meaning_of(outcome, standing),
        machines,
        plain(summary),
        name,
        authorship if name else None,
        standing,
    )


def verify(
    bundle: str | os.PathLike[str],
    *,
    keys: KeySource | Iterable[KeySource] = (),
    require: str | Iterable[str] = (),
    replays: Paths = (),
    disclosed: Paths = (),
    authorships: Paths = (),
    retractions: Paths = (),
    timestamp: str | os.PathLike[str] | None = None,
    authority_cert: str | os.PathLike[str] | None = None,
) -> Report:
    """Check a bundle's zip or folder, or a run folder. The arguments are those of `benchseal verify`.

    Wrong evidence gives a report with problems. `CannotProceed` means that it could not be judged.
    """
    trusted = [keys] if isinstance(keys, str | os.PathLike) else list(keys)
    required = [require] if isinstance(require, str) else require
    given = {"replay": replays, "authorship": authorships, "retraction": retractions}
    signed = [(option, Path(path)) for option, paths in given.items() for path in paths]
    with open_evidence(Path(bundle), trusted) as found:
        report = report_on(judge(found, trusted, required, signed, disclosed, timestamp, authority_cert))
    if report.verdict == "unsupported":
        raise NeedsUpgrade.of(report.unsupported)
    return report


def report_on(found: Verification) -> Report:
    """Report on open evidence, also if some of it needs a newer benchseal."""
    runners = {
        name: _runner_report(outcome, found.standing(name)) for name, outcome in found.outcomes.items()
    }
    return Report(
        path=one_line(str(found.path)),
        verdict=found.verdict,
        name=found.run.manifest.name if found.run and found.run.manifest and runners else None,
        kind=found.kind,
        manifest_sha256=found.manifest_sha256,
        files=len(found.files.names) if found.files else 0,
        signers=found.signers,
        problems=(*found.problems, *found.unmet),
        warnings=(*found.warnings, *_score_warnings(runners), *_objections(found.findings)),
        runners=runners,
        withheld={PAYLOAD + name: digest for name, digest in found.withheld.items()},
        disclosed=dict(found.disclosed),
        replays=of_kind(found.findings, ReplayOutcome),
        unsupported=dict(found.run.unknown) if found.run else {},
        authorships=of_kind(found.findings, AuthorshipOutcome),
        retractions=of_kind(found.findings, Retraction),
        timestamp=found.timestamp,
    )


def _score_warnings(runners: Mapping[str, RunnerReport]) -> Iterator[Problem]:
    for name, runner in runners.items():
        if runner.meaning.understated:
            yield Problem("understated", name, runner.meaning.understated)
        if runner.meaning.differs:
            yield Problem("stated-differs", name, runner.meaning.differs)


def _objections(findings: Findings) -> Iterator[Problem]:
    """List what any key has disputed or withdrawn, also where that changes nothing."""
    for dispute in disputes(findings):
        whose = "" if dispute.signer.trusted else ", a key that you did not give"
        text = f"{objection(dispute)}, says {dispute.signer.fingerprint}{whose}"
        yield printable(Problem(dispute.code, f"{dispute.runner} {dispute.unit}", text))
    for signed in of_kind(findings, Retraction):
        if not withdraws(signed):
            why = "has not sealed the run" if signed.signer.trusted else "is not a key that you gave"
            text = f"changes nothing, since {signed.signer.fingerprint} {why}. It was signed "
            yield printable(Problem("retraction", signed.path, text + withdrawal(signed.outcome)))
