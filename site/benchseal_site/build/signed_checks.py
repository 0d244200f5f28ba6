"""The timestamps that are kept beside bundles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from benchseal.console import say
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.signing.statements import Timestamp
from benchseal.signing.timestamps import Tokens, read_certificates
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
) -> Mapping[str | None, tuple[Timestamp, Path] | None]:
    """Check each token, and give each bundle's earliest by its manifest's hash."""
    certificates = _authorities(checks, kept)
    if checks.timestamps and not certificates:
        raise CannotProceed("--timestamp needs --authority-cert.", "Give the authority's root certificate.")
    paths = (*checks.timestamps, *checks.found, *kept.paths("timestamp"))
    causes: dict[Path, str | None] = {
        path: "is the timestamp of something other than these runs"
        for path in paths
        if not kept.is_dropped(path.parent.name)
    }
    tokens, stamps = Tokens(causes, certificates), {}
    for bundle in bundles:
        stamp, own = tokens.earliest(bundle.stamped_bytes())
        stamps[bundle.manifest_sha256] = stamp
        causes |= own
    for path, cause in causes.items():
        if cause and path in checks.timestamps:
            raise BadEvidence(f"{path} {cause}.")
        if cause:
            say(f"Warning: no page shows {path}, which {cause}.")
    return stamps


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
