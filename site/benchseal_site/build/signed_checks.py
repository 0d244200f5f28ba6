"""The files that are kept beside bundles: checks of authorship, and timestamps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.signing.statements import Timestamp
from benchseal.verifier.results import Verification


@dataclass(frozen=True)
class CheckFiles:
    authorships: Sequence[Path] = ()
    timestamps: Sequence[Path] = ()
    authority_cert: Path | None = None


NO_CHECKS = CheckFiles()


def read_timestamps(
    checks: CheckFiles, bundles: Sequence[Verification]
) -> Mapping[str | None, tuple[Timestamp, Path]]:
    """Check each token, and give each bundle's earliest by its manifest's hash."""
    if not checks.timestamps:
        return {}
    if checks.authority_cert is None:
        raise CannotProceed("--timestamp needs --authority-cert.", "Give the authority's root certificate.")
    # Its libraries are slow to load.
    from benchseal.signing.timestamps import MAX_TOKEN_BYTES, check_timestamp, read_certificates, read_token

    certificates = read_certificates(checks.authority_cert)

    def checked(data: bytes) -> tuple[Verification, Timestamp]:
        refusal = BadEvidence("is not the timestamp of any of these runs")
        for found in bundles:
            try:
                read_token(data, found.stamped_bytes())
            except BadEvidence as error:
                refusal = error
                continue
            return found, check_timestamp(data, found.stamped_bytes(), certificates)
        raise refusal

    stamps = []
    for path in checks.timestamps:
        with path.open("rb") as file:
            data = file.read(MAX_TOKEN_BYTES + 1)
        try:
            stamps.append((*checked(data), path))
        except BadEvidence as error:
            raise BadEvidence(f"{path} {error.cause}.") from None
    latest_first = sorted(stamps, key=lambda one: -one[1].time)
    return {found.manifest_sha256: (stamp, path) for found, stamp, path in latest_first}
