"""The timestamps that are kept beside bundles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from benchseal.console import say
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.signing.statements import Timestamp
from benchseal.signing.timestamps import MAX_TOKEN_BYTES, check_timestamp, read_certificates, read_token
from benchseal.verifier.results import Verification
from benchseal_site.build.kept import AUTHORITIES, Kept
from benchseal_site.build.staging import Staging


@dataclass(frozen=True)
class CheckFiles:
    timestamps: Sequence[Path] = ()
    authority_cert: Path | None = None
    found: Sequence[Path] = ()
    """The timestamps in a collection. One that cannot be shown is no error."""


NO_CHECKS = CheckFiles()


def read_timestamps(
    checks: CheckFiles, kept: Kept, bundles: Sequence[Verification]
) -> Mapping[str | None, tuple[Timestamp, Path]]:
    """Check each token, and give each bundle's earliest by its manifest's hash."""
    certificates = _authorities(checks, kept)
    if checks.timestamps and not certificates:
        raise CannotProceed("--timestamp needs --authority-cert.", "Give the authority's root certificate.")
    stamps = []
    for path in (*checks.timestamps, *checks.found, *kept.paths("timestamp")):
        if kept.is_dropped(path.parent.name):
            continue
        try:
            token, bundle = _stamped(path, bundles)
            stamps.append((bundle, check_timestamp(token, bundle.stamped_bytes(), certificates), path))
        except BadEvidence as error:
            if path in checks.timestamps:
                raise BadEvidence(f"{path} {error.cause}.") from None
            say(f"Warning: no page shows {path} without its run, and its root in --authority-cert.")
    latest_first = sorted(stamps, key=lambda one: -one[1].time)
    return {bundle.manifest_sha256: (stamp, path) for bundle, stamp, path in latest_first}


def stage_authorities(checks: CheckFiles, kept: Kept, staging: Staging) -> None:
    """Store the certificates alone: the file that held them may hold a private key too."""
    certificates = _authorities(checks, kept)
    if certificates and (checks.timestamps or checks.found or kept.paths("timestamp")):
        staging.file(AUTHORITIES, b"".join(root.public_bytes(Encoding.PEM) for root in certificates))


def _authorities(checks: CheckFiles, kept: Kept) -> list[x509.Certificate]:
    """Give the roots that the site's builder has chosen, now and for the tokens that are kept."""
    files = [checks.authority_cert] if checks.authority_cert else []
    if kept.paths("timestamp") and (kept.site / AUTHORITIES).is_file():
        files.insert(0, kept.site / AUTHORITIES)
    return list(dict.fromkeys(root for file in files for root in read_certificates(file)))


def _stamped(path: Path, bundles: Sequence[Verification]) -> tuple[bytes, Verification]:
    """Read a token, and find the bundle that it is about."""
    with path.open("rb") as file:
        token = file.read(MAX_TOKEN_BYTES + 1)
    refusal = BadEvidence("is not the timestamp of any of these runs")
    for bundle in bundles:
        try:
            read_token(token, bundle.stamped_bytes())
        except BadEvidence as error:
            refusal = error
        else:
            return token, bundle
    raise refusal
