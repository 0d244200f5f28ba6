"""What benchseal signs: a seal on a bundle, the outcome of a replay, and a check of authorship."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from benchseal.bag.layout import MANIFEST, TAG_MANIFEST
from benchseal.errors import BadEvidence, NeedsUpgrade
from benchseal.format.authorship import AuthorshipOutcome
from benchseal.format.records import MAX_RECORD_BYTES, Instant, Record, decode
from benchseal.format.replay import Link, ReplayOutcome
from benchseal.signing.envelope import Attestation, attest, read_attestation
from benchseal.signing.keys import KeySource, PrivateKey, trusted_fingerprints

SEAL_TYPE = "urn:benchseal:seal:v1"
REPLAY_TYPE = "urn:benchseal:replay:v1"
AUTHORSHIP_TYPE = "urn:benchseal:authorship:v1"

BundleKind = Literal["run", "files"]
"""A run folder, whose numbers are recomputed, or anyone's own files, in which nothing is."""

T = TypeVar("T")


class SealPredicate(msgspec.Struct, frozen=True):
    kind: BundleKind


class ReplayPredicate(msgspec.Struct, frozen=True):
    outcome: ReplayOutcome
    links: tuple[tuple[Link, ...], ...] = ()
    """Those of each finding. They lie beside the outcome, where the first release of `verify` skips them."""


class AuthorshipPredicate(msgspec.Struct, frozen=True):
    outcome: AuthorshipOutcome


CheckT = TypeVar("CheckT", ReplayPredicate, AuthorshipPredicate)


class Signer(Record, frozen=True):
    fingerprint: str
    trusted: bool
    """Whether the user gave this key."""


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


class SignedCheck(Record, frozen=True):
    """Who signed a check of one bundle."""

    signer: Signer
    by_publisher: bool

    @property
    def who(self) -> str:
        trust = "a key that you trust" if self.signer.trusted else "a key that you did not give"
        whose = "the publisher's own" if self.by_publisher else "not the publisher's"
        return f"{self.signer.fingerprint} ({trust}; {whose})"


class Replay(SignedCheck, frozen=True):
    """A signed replay, as judged for one bundle."""

    outcome: ReplayOutcome


class Authorship(SignedCheck, frozen=True):
    """A signed check of authorship, as judged for one bundle."""

    outcome: AuthorshipOutcome


@dataclass(frozen=True)
class SignedAuthorship:
    """An authorship file whose signature holds. It is about the bundle with `outcome.manifest_sha256`."""

    signer: Signer
    outcome: AuthorshipOutcome

    def judged(self, publishers: Collection[Signer]) -> Authorship:
        """Mark whether one of a bundle's publishers signed this check."""
        own = any(self.signer.fingerprint == publisher.fingerprint for publisher in publishers)
        return Authorship(self.signer, own, self.outcome)


@dataclass(frozen=True)
class SignedReplay:
    """A replay file whose signature holds. It is about the bundle with `outcome.manifest_sha256`."""

    signer: Signer
    outcome: ReplayOutcome

    def judged(self, publishers: Collection[Signer]) -> Replay:
        """Mark whether one of a bundle's publishers signed this replay."""
        own = any(self.signer.fingerprint == publisher.fingerprint for publisher in publishers)
        return Replay(self.signer, own, self.outcome)


def sign_seal(key: PrivateKey, kind: BundleKind, tag_manifest_sha256: str, manifest_sha256: str) -> bytes:
    subjects = {TAG_MANIFEST: tag_manifest_sha256, MANIFEST: manifest_sha256}
    return attest(key, subjects, SEAL_TYPE, SealPredicate(kind))


def read_seal(attestation: Attestation) -> Seal:
    if attestation.predicate_type == REPLAY_TYPE:
        raise BadEvidence("is a replay, which never counts as a seal; keep it outside, and use --replay")
    if attestation.predicate_type == AUTHORSHIP_TYPE:
        raise BadEvidence("is a check of authorship, never a seal; keep it outside, and use --authorship")
    kind = _predicate(attestation, SEAL_TYPE, SealPredicate).kind
    if attestation.subjects.keys() != {TAG_MANIFEST, MANIFEST}:
        raise BadEvidence(f"must sign {TAG_MANIFEST} and {MANIFEST}, and nothing else")
    return Seal(attestation.signer, kind, attestation.subjects[TAG_MANIFEST], attestation.subjects[MANIFEST])


def sign_replay(outcome: ReplayOutcome, key: PrivateKey) -> bytes:
    """Sign a replay's outcome. The resulting file is kept beside a bundle, not in it."""
    links = tuple(finding.links for finding in outcome.findings)
    bare = replace(outcome, findings=tuple(replace(finding, links=()) for finding in outcome.findings))
    return attest(key, {MANIFEST: outcome.manifest_sha256}, REPLAY_TYPE, ReplayPredicate(bare, links))


def sign_authorship(outcome: AuthorshipOutcome, key: PrivateKey) -> bytes:
    """Sign a check of authorship. The resulting file is kept beside a bundle, not in it."""
    return attest(key, {MANIFEST: outcome.manifest_sha256}, AUTHORSHIP_TYPE, AuthorshipPredicate(outcome))


def read_replay(path: Path, keys: Iterable[KeySource] = ()) -> SignedReplay:
    """Read a replay file, and check its signature."""
    signer, predicate = _read_check(path, keys, REPLAY_TYPE, ReplayPredicate)
    findings = list(predicate.outcome.findings)
    for place, links in enumerate(predicate.links[: len(findings)]):
        findings[place] = replace(findings[place], links=links)
    return SignedReplay(signer, replace(predicate.outcome, findings=tuple(findings)))


def read_authorship(path: Path, keys: Iterable[KeySource] = ()) -> SignedAuthorship:
    """Read an authorship file, and check its signature."""
    signer, predicate = _read_check(path, keys, AUTHORSHIP_TYPE, AuthorshipPredicate)
    return SignedAuthorship(signer, predicate.outcome)


def _read_check(
    path: Path, keys: Iterable[KeySource], wanted: str, kind: type[CheckT]
) -> tuple[Signer, CheckT]:
    trusted = trusted_fingerprints(keys)
    with path.open("rb") as file:
        data = file.read(MAX_RECORD_BYTES + 1)
    try:
        attestation = read_attestation(data)
        predicate = _predicate(attestation, wanted, kind)
        if attestation.subjects != {MANIFEST: predicate.outcome.manifest_sha256}:
            raise BadEvidence("signs another manifest than the one that its outcome names")
    except BadEvidence as error:
        raise BadEvidence(f"{path}: {error.cause}") from None
    return Signer(attestation.signer, attestation.signer in trusted), predicate


def _predicate(attestation: Attestation, wanted: str, kind: type[T]) -> T:
    found = attestation.predicate_type
    if found == wanted:
        return decode(msgspec.json.encode(attestation.predicate), kind)
    if re.fullmatch(rf"{wanted.rpartition(':')[0]}:v\d+", found):
        raise NeedsUpgrade(f"This is signed in the format version {found}; this benchseal reads {wanted}.")
    raise BadEvidence(f"is a statement of the type {found!r}, not {wanted}")
