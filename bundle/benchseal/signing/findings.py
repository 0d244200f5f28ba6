"""The signed files that lie beside a bundle: replays, checks of authorship and retractions."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import msgspec
from msgspec.structs import replace

from benchseal.bag.layout import MANIFEST
from benchseal.errors import BadEvidence
from benchseal.format.records import MAX_RECORD_BYTES, Record
from benchseal.format.replay import Link, ReplayOutcome
from benchseal.signing.envelope import read_attestation
from benchseal.signing.keys import KeySource, trusted_fingerprints
from benchseal.signing.statements import FINDING_KINDS, FINDING_TYPES, Signer, predicate_of

OutcomeT = TypeVar("OutcomeT")


class _Predicate(msgspec.Struct, Generic[OutcomeT]):
    outcome: OutcomeT
    links: tuple[tuple[Link, ...], ...] = ()
    """Only a replay of format 2 has the links of its tasks here, beside its outcome."""


_PREDICATES = {name: cast("Any", _Predicate)[outcome] for name, outcome in FINDING_TYPES.items()}


class Signed(Record, Generic[OutcomeT], frozen=True):
    """A file whose signature holds. It is about the bundle with `outcome.manifest_sha256`."""

    path: str
    signer: Signer
    outcome: OutcomeT
    by_publisher: bool = False
    """Whether its signer has also sealed that bundle. `open_evidence` sets it."""

    @property
    def kind(self) -> str:
        """Also the name of the option that takes such a file."""
        return FINDING_KINDS[type(self.outcome)]


Findings = tuple[Signed[Any], ...]


def read_findings(paths: Iterable[str | os.PathLike[str]], keys: Iterable[KeySource] = ()) -> Findings:
    """Read signed files of any of the three kinds. `keys` are the public keys to trust."""
    trusted = trusted_fingerprints(keys)
    findings = []
    for path in map(Path, paths):
        try:
            findings.append(read_finding(path, trusted))
        except BadEvidence as error:
            raise BadEvidence(f"{path}: {error.cause}") from None
    return tuple(findings)


def read_finding(path: Path, trusted: Collection[str]) -> Signed[Any]:
    """Check one file's signature. `trusted` are fingerprints."""
    with path.open("rb") as file:
        attestation = read_attestation(file.read(MAX_RECORD_BYTES + 1))
    predicate = predicate_of(attestation, _PREDICATES)
    outcome = predicate.outcome
    if attestation.subjects != {MANIFEST: outcome.manifest_sha256}:
        raise BadEvidence("signs another manifest than the one that its outcome names")
    if isinstance(outcome, ReplayOutcome) and predicate.links:
        tasks = list(outcome.findings)
        for place, links in enumerate(predicate.links[: len(tasks)]):
            tasks[place] = replace(tasks[place], links=links)
        outcome = replace(outcome, findings=tuple(tasks))
    return Signed(str(path), Signer(attestation.signer, attestation.signer in trusted), outcome)


def about(findings: Findings, manifest_sha256: str | None, publishers: Collection[Signer]) -> Findings:
    """Keep the findings that are about one bundle, each once, and mark those that its publishers signed."""
    own: list[Signed[Any]] = []
    for finding in findings:
        if finding.outcome.manifest_sha256 != manifest_sha256:
            continue
        if any((other.signer, other.outcome) == (finding.signer, finding.outcome) for other in own):
            continue
        by_publisher = any(finding.signer.fingerprint == signer.fingerprint for signer in publishers)
        own.append(replace(finding, by_publisher=by_publisher))
    return tuple(own)


def of_kind(findings: Findings, kind: type[OutcomeT]) -> tuple[Signed[OutcomeT], ...]:
    """Keep the replays, the checks of authorship or the retractions."""
    return tuple(finding for finding in findings if isinstance(finding.outcome, kind))
