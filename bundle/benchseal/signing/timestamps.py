"""Check an RFC 3161 timestamp, offline: an authority's signed word that a bundle existed by some time.

It is taken over `tagmanifest-sha256.txt`, which fixes every file of a bundle, withheld ones too, however the
bundle is packed and whoever signed it.
"""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from rfc3161_client import TimeStampResponse, VerificationError, VerifierBuilder, decode_timestamp_response

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.signing.statements import Timestamp

MAX_TOKEN_BYTES = 2**20

_HASHES = {
    "2.16.840.1.101.3.4.2.1": "sha256",
    "2.16.840.1.101.3.4.2.2": "sha384",
    "2.16.840.1.101.3.4.2.3": "sha512",
}
_TO_CERTIFICATES = (0, 1, 1, 0, 3)
"""The places of the response, its token, the token's content, the signed data and its certificates."""


def read_certificates(path: Path) -> list[x509.Certificate]:
    """Read the certificates to trust, from a PEM file."""
    try:
        return x509.load_pem_x509_certificates(path.read_bytes())
    except (ValueError, x509.InvalidVersion):
        raise CannotProceed(
            f"{path} holds no certificate in PEM form.",
            "Give the authority's root certificate. To convert one: openssl x509 -inform DER -in FILE",
        ) from None


def read_token(data: bytes, stamped: bytes) -> TimeStampResponse:
    """Parse an authority's response, and require that it is about `stamped`. Its signature is not checked."""
    if len(data) > MAX_TOKEN_BYTES:
        raise BadEvidence(f"is larger than the limit of {MAX_TOKEN_BYTES >> 20} MiB for a timestamp")
    try:
        response = decode_timestamp_response(_with_sorted_certificates(data))
        if response.status != 0:
            said = "; ".join(response.status_string) or f"status {response.status}"
            raise BadEvidence(f"is a refusal, not a timestamp: {said}")
        imprint = response.tst_info.message_imprint
        _subjects(response)  # Certificates are parsed only when they are asked for.
    except (ValueError, TypeError, KeyError, x509.InvalidVersion):
        raise BadEvidence("is not an RFC 3161 timestamp response") from None
    name = _HASHES.get(imprint.hash_algorithm.dotted_string)
    if name is None:
        raise BadEvidence("uses a hash other than SHA-256, SHA-384 and SHA-512")
    if hashlib.new(name, stamped).digest() != imprint.message:
        raise BadEvidence("is the timestamp of something other than this bundle")
    return response


def check_timestamp(data: bytes, stamped: bytes, trusted: Sequence[x509.Certificate]) -> Timestamp:
    """Check a token's signature. Certificates are judged at the stamped time, so it outlives them."""
    response = read_token(data, stamped)
    try:
        VerifierBuilder(roots=list(trusted)).build().verify_message(response, stamped)
    except (VerificationError, ValueError) as error:
        raise BadEvidence(
            f"is not signed by an authority whose root certificate you gave ({str(error)[:300]})"
        ) from None
    return stated_timestamp(response)


class Tokens:
    """The timestamps that lie beside many bundles. Each finds its own by the hash that it holds."""

    def __init__(self, paths: Iterable[Path], trusted: Sequence[x509.Certificate]) -> None:
        self._tokens = {path: read_bytes(path) for path in paths}
        # As text, since a certificate cannot be sent to another process.
        self._roots = b"".join(root.public_bytes(Encoding.PEM) for root in trusted)

    def earliest(self, stamped: bytes) -> tuple[tuple[Timestamp, Path] | None, dict[Path, str | None]]:
        """Give a bundle's earliest timestamp; and each of its tokens, with why it does not hold."""
        digests = [hashlib.new(name, stamped).digest() for name in _HASHES.values()]
        stamps, causes = [], dict[Path, str | None]()
        for path, token in self._tokens.items():
            if not any(digest in token for digest in digests):
                continue
            causes[path] = None
            if not self._roots:
                causes[path] = "is not checked without --authority-cert"
                continue
            try:
                stamps.append(
                    (check_timestamp(token, stamped, x509.load_pem_x509_certificates(self._roots)), path)
                )
            except BadEvidence as error:
                causes[path] = error.cause
        return min(stamps, key=lambda stamp: stamp[0].time, default=None), causes


def read_bytes(token: Path) -> bytes:
    with token.open("rb") as file:
        return file.read(MAX_TOKEN_BYTES + 1)


def stated_timestamp(response: TimeStampResponse) -> Timestamp:
    """Return the time and the signer that a token states."""
    subjects = _subjects(response)
    for signer in response.signed_data.signer_infos:
        if (subject := subjects.get((signer.issuer, signer.serial_number))) is not None:
            return Timestamp(int(response.tst_info.gen_time.timestamp() * 1000), subject)
    raise BadEvidence("does not hold the certificate that signed it")


def _subjects(response: TimeStampResponse) -> dict[tuple[x509.Name, int], str]:
    """Return the subject of each of a token's certificates, by its issuer and serial number."""
    certificates = map(x509.load_der_x509_certificate, response.signed_data.certificates)
    return {(one.issuer, one.serial_number): one.subject.rfc4514_string() for one in certificates}


def _with_sorted_certificates(data: bytes) -> bytes:
    """Put a token's certificates in DER's order, which the parser demands and many authorities do not keep.

    No signature covers that order.
    """
    start, end = 0, len(data)
    for place in _TO_CERTIFICATES:
        elements = _elements(data, start, end)
        if place >= len(elements):
            return data
        _, start, end = elements[place]
    certificates = sorted(data[first:last] for first, _, last in _elements(data, start, end))
    return data[:start] + b"".join(certificates) + data[end:]


def _elements(data: bytes, start: int, end: int) -> list[tuple[int, int, int]]:
    """Return where each DER element in a span begins, where its content begins, and where it ends."""
    elements = []
    while start + 2 <= end:
        length, content = data[start + 1], start + 2
        if length > 0x7F:
            content += length & 0x7F
            length = int.from_bytes(data[start + 2 : content])
        if content + length > end:
            raise ValueError("an element is longer than what holds it")
        elements.append((start, content, content + length))
        start = content + length
    return elements
