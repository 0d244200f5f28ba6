"""What benchseal signs: a seal on a bundle, the outcome of a replay, a check of authorship, a retraction."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, TypeVar

import msgspec

from benchseal.bag.layout import MANIFEST, TAG_MANIFEST
from benchseal.errors import BadEvidence, NeedsUpgrade
from benchseal.format.authorship import AuthorshipOutcome
from benchseal.format.records import Instant, Record, Sha256, decode
from benchseal.format.replay import ReplayOutcome
from benchseal.signing.envelope import Attestation, attest
from benchseal.signing.keys import PrivateKey

SEAL_TYPE = "urn:benchseal:seal:v1"

BundleKind = Literal["run", "files"]
"""A run folder, whose numbers are recomputed, or anyone's own files, in which nothing is."""

T = TypeVar("T")


class SealPredicate(msgspec.Struct, frozen=True):
    kind: BundleKind


class Retraction(Record, frozen=True):
    """A publisher's word that a run is withdrawn."""

    retracted: Instant
    reason: str
    manifest_sha256: Sha256
    replaced_by: Sha256 | None
    """The manifest's hash of the bundle that takes its place."""


FINDING_KINDS: dict[type, str] = {
    ReplayOutcome: "replay",
    AuthorshipOutcome: "authorship",
    Retraction: "retraction",
}
FINDING_TYPES = {f"urn:benchseal:{kind}:v1": outcome for outcome, kind in FINDING_KINDS.items()}


class Signer(Record, frozen=True, omit_defaults=True):
    fingerprint: str
    trusted: bool
    """Whether the user gave this key."""
    name: str | None = None
    """What a collection calls the key. That gives it no trust."""


@dataclass(frozen=True)
class Seal:
    signer: str
    kind: BundleKind
    tag_manifest_sha256: str
    manifest_sha256: str


class Timestamp(Record, frozen=True):
    """An authority's word that a bundle existed by this time."""

    time: Instant
    authority: str
    """The subject of the certificate that signed it."""

    def __str__(self) -> str:
        return f"{datetime.fromtimestamp(self.time / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC, says {self.authority}"


def sign_seal(key: PrivateKey, kind: BundleKind, tag_manifest_sha256: str, manifest_sha256: str) -> bytes:
    subjects = {TAG_MANIFEST: tag_manifest_sha256, MANIFEST: manifest_sha256}
    return attest(key, subjects, SEAL_TYPE, SealPredicate(kind))


def read_seal(attestation: Attestation) -> Seal:
    if attestation.predicate_type in FINDING_TYPES:
        option = FINDING_KINDS[FINDING_TYPES[attestation.predicate_type]]
        raise BadEvidence(f"is a finding, which never counts as a seal; keep it outside, and use --{option}")
    kind = predicate_of(attestation, {SEAL_TYPE: SealPredicate}).kind
    if attestation.subjects.keys() != {TAG_MANIFEST, MANIFEST}:
        raise BadEvidence(f"must sign {TAG_MANIFEST} and {MANIFEST}, and nothing else")
    return Seal(attestation.signer, kind, attestation.subjects[TAG_MANIFEST], attestation.subjects[MANIFEST])


def sign_finding(outcome: ReplayOutcome | AuthorshipOutcome | Retraction, key: PrivateKey) -> bytes:
    """Sign what was found, or withdrawn. The resulting file is kept beside a bundle, not in it."""
    statement_type = f"urn:benchseal:{FINDING_KINDS[type(outcome)]}:v1"
    return attest(key, {MANIFEST: outcome.manifest_sha256}, statement_type, {"outcome": outcome})


def predicate_of(attestation: Attestation, kinds: Mapping[str, type[T]]) -> T:
    """Read what a statement says, if it has one of these types."""
    stated = attestation.predicate_type
    if stated in kinds:
        return decode(msgspec.json.encode(attestation.predicate), kinds[stated])
    for known in kinds:
        if re.fullmatch(rf"{known.rpartition(':')[0]}:v\d+", stated):
            raise NeedsUpgrade(
                f"This is signed in the format version {stated}; this benchseal reads {known}."
            )
    raise BadEvidence(f"is a statement of the type {stated!r}, not {' or '.join(kinds)}")
