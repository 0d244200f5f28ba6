"""The two things that benchseal signs: a seal on a bundle, and the outcome of replaying one."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from benchseal.bag.layout import MANIFEST, TAG_MANIFEST
from benchseal.errors import BadEvidence, NeedsUpgrade
from benchseal.format.records import MAX_RECORD_BYTES, Record, decode
from benchseal.format.replay import ReplayOutcome
from benchseal.signing.envelope import Attestation, attest, read_attestation
from benchseal.signing.keys import KeySource, PrivateKey, trusted_fingerprints

SEAL_TYPE = "urn:benchseal:seal:v1"
REPLAY_TYPE = "urn:benchseal:replay:v1"

BundleKind = Literal["run", "files"]
"""A run folder, whose numbers are recomputed, or anyone's own files, in which nothing is."""

T = TypeVar("T")


class SealPredicate(msgspec.Struct, frozen=True):
    kind: BundleKind


class ReplayPredicate(msgspec.Struct, frozen=True):
    outcome: ReplayOutcome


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


class Replay(Record, frozen=True):
    """A signed replay, as judged for one bundle."""

    signer: Signer
    by_publisher: bool
    outcome: ReplayOutcome

    @property
    def who(self) -> str:
        trust = "a key that you trust" if self.signer.trusted else "a key that you did not give"
        whose = "the publisher's own" if self.by_publisher else "not the publisher's"
        return f"{self.signer.fingerprint} ({trust}; {whose})"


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
    kind = _predicate(attestation, SEAL_TYPE, SealPredicate).kind
    if attestation.subjects.keys() != {TAG_MANIFEST, MANIFEST}:
        raise BadEvidence(f"must sign {TAG_MANIFEST} and {MANIFEST}, and nothing else")
    return Seal(attestation.signer, kind, attestation.subjects[TAG_MANIFEST], attestation.subjects[MANIFEST])


def sign_replay(outcome: ReplayOutcome, key: PrivateKey) -> bytes:
    """Sign a replay's outcome. The resulting file is kept beside a bundle, not in it."""
    return attest(key, {MANIFEST: outcome.manifest_sha256}, REPLAY_TYPE, ReplayPredicate(outcome))


def read_replay(path: Path, keys: Iterable[KeySource] = ()) -> SignedReplay:
    """Read a replay file, and check its signature."""
    trusted = trusted_fingerprints(keys)
    with path.open("rb") as file:
        data = file.read(MAX_RECORD_BYTES + 1)
    try:
        attestation = read_attestation(data)
        outcome = _predicate(attestation, REPLAY_TYPE, ReplayPredicate).outcome
        if attestation.subjects != {MANIFEST: outcome.manifest_sha256}:
            raise BadEvidence("signs another manifest than the one that its outcome names")
    except BadEvidence as error:
        raise BadEvidence(f"{path}: {error.cause}") from None
    return SignedReplay(Signer(attestation.signer, attestation.signer in trusted), outcome)


def _predicate(attestation: Attestation, wanted: str, kind: type[T]) -> T:
    found = attestation.predicate_type
    if found == wanted:
        return decode(msgspec.json.encode(attestation.predicate), kind)
    if re.fullmatch(rf"{wanted.rpartition(':')[0]}:v\d+", found):
        raise NeedsUpgrade(f"This is signed in the format version {found}; this benchseal reads {wanted}.")
    raise BadEvidence(f"is a statement of the type {found!r}, not {wanted}")
