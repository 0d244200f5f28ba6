"""A signed statement: in-toto inside DSSE inside a Sigstore bundle. Nothing here decides whom to trust.

The predicate carries the signer's public key, in every version. That key only says who signed: whether to
believe them is decided by comparing its fingerprint with those that the user gave.
"""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from benchseal.errors import BadEvidence
from benchseal.format.records import Record, Sha256, decode, encode, plain
from benchseal.signing.keys import PrivateKey, fingerprint, public_pem

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
SUFFIX = ".sigstore.json"


class Signature(Record, frozen=True):
    sig: str
    keyid: str = ""


class Envelope(Record, frozen=True, rename="camel"):
    payload: str
    payload_type: str
    signatures: Annotated[tuple[Signature, ...], msgspec.Meta(min_length=1, max_length=1)]


class KeyHint(Record, frozen=True):
    hint: str = ""


class Timestamp(Record, frozen=True, rename="camel"):
    signed_timestamp: str


class Timestamps(Record, frozen=True):
    tokens: tuple[Timestamp, ...] = msgspec.field(default=(), name="rfc3161Timestamps")


class Material(Record, frozen=True, rename="camel"):
    public_key: KeyHint
    tlog_entries: Annotated[tuple[Any, ...], msgspec.Meta(max_length=0)] = ()
    timestamp_verification_data: Timestamps | msgspec.UnsetType | None = msgspec.UNSET
    """Sigstore's tools add it. It lies outside the signature, and nothing here rests on it."""


class SigstoreBundle(Record, frozen=True, rename="camel"):
    media_type: Literal["application/vnd.dev.sigstore.bundle.v0.3+json"]
    verification_material: Material
    dsse_envelope: Envelope


# in-toto has its readers ignore unknown fields, so what follows are not `Record`s.
class Digest(msgspec.Struct, frozen=True):
    sha256: Sha256


class Subject(msgspec.Struct, frozen=True):
    name: str
    digest: Digest


class Statement(msgspec.Struct, frozen=True, rename="camel"):
    type: str = msgspec.field(name="_type")
    subject: tuple[Subject, ...]
    predicate_type: str
    predicate: dict[str, Any]


class _Carried(msgspec.Struct, rename="camel"):
    public_key: str


class _KeyOnly(msgspec.Struct):
    predicate: _Carried


@dataclass(frozen=True)
class Attestation:
    """A statement that the key with the fingerprint `signer` did sign."""

    signer: str
    subjects: Mapping[str, str]
    predicate_type: str
    predicate: Mapping[str, Any]
    hints: frozenset[str]
    """The names that the unsigned part of the file gives to the key."""


def _signed_bytes(payload_type: str, payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload)


def _from_base64(text: str) -> bytes:
    """DSSE allows either alphabet, and protobuf's JSON makes padding optional."""
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise BadEvidence("was changed: it holds text that is not base64") from None


def sign_payload(key: PrivateKey, payload: bytes, payload_type: str = PAYLOAD_TYPE) -> bytes:
    """Sign bytes, and wrap them in a DSSE envelope inside a Sigstore bundle."""
    sig = base64.b64encode(key.sign(_signed_bytes(payload_type, payload))).decode()
    envelope = Envelope(base64.b64encode(payload).decode(), payload_type, (Signature(sig, fingerprint(key)),))
    material = Material(KeyHint(fingerprint(key)))
    return encode(SigstoreBundle("application/vnd.dev.sigstore.bundle.v0.3+json", material, envelope))


def attest(key: PrivateKey, subjects: Mapping[str, str], predicate_type: str, predicate: object) -> bytes:
    """Sign an in-toto statement, and return the contents of its `.sigstore.json` file."""
    named = tuple(Subject(name, Digest(sha256)) for name, sha256 in subjects.items())
    statement = Statement(
        STATEMENT_TYPE, named, predicate_type, plain(predicate) | {"publicKey": public_pem(key)}
    )
    return sign_payload(key, msgspec.json.encode(statement))


def read_attestation(data: bytes) -> Attestation:
    """Check the signature, then the payload's type, and only then read the statement from the same bytes."""
    bundle = decode(data, SigstoreBundle)
    envelope = bundle.dsse_envelope
    payload = _from_base64(envelope.payload)
    key = _carried_key(payload)
    try:
        key.verify(_from_base64(envelope.signatures[0].sig), _signed_bytes(envelope.payload_type, payload))
    except InvalidSignature:
        raise BadEvidence("was changed: its signature does not fit its statement") from None
    if envelope.payload_type != PAYLOAD_TYPE:
        raise BadEvidence(f"signs a payload of type {envelope.payload_type!r}, not an in-toto statement")
    statement = decode(payload, Statement)
    if statement.type != STATEMENT_TYPE:
        raise BadEvidence(f"signs a statement of type {statement.type!r}, not {STATEMENT_TYPE}")
    subjects = {subject.name: subject.digest.sha256 for subject in statement.subject}
    if len(subjects) < len(statement.subject):
        raise BadEvidence("names one subject twice")
    hints = frozenset({envelope.signatures[0].keyid, bundle.verification_material.public_key.hint} - {""})
    return Attestation(fingerprint(key), subjects, statement.predicate_type, statement.predicate, hints)


def _carried_key(payload: bytes) -> Ed25519PublicKey:
    try:
        key = load_pem_public_key(decode(payload, _KeyOnly).predicate.public_key.encode())
    except (BadEvidence, ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise BadEvidence("was changed, or is not benchseal's: its statement names no Ed25519 key")
    return key
