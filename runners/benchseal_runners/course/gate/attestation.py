"""A slim record of one sealed run, for a repository that cannot hold the bundle."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.claims import Claim
from benchseal.format.records import Count, Record, Sha256, digest, plain
from benchseal.format.text import day
from benchseal.protocols import family_of
from benchseal.protocols.course import CourseSummary
from benchseal.protocols.mnist.records import MnistSummary
from benchseal.wording import meaning_of
from benchseal_runners.course.gate.inventory import BUILT_IN, Inventory, snapshot_of


class Attested(Record, frozen=True):
    name: str
    protocol: str
    claim: Claim
    runs: Count
    passed: Count
    hardware: str
    date: str
    report_sha256: Sha256
    """Of the bundle's `manifest-sha256.txt`, as `benchseal verify` prints it."""
    source_snapshot: dict[str, Sha256]
    limits: tuple[str, ...]


class RuntimeAttestation(Record, frozen=True):
    format: int
    attested: Attested
    attested_sha256: Sha256
    """It shows an edit by hand. Anyone can compute it, so only the report shows a forgery."""

    @classmethod
    def of(cls, attested: Attested) -> "RuntimeAttestation":
        return cls(1, attested, digest(plain(attested)))


def attest(report: Path, keys: Iterable[str], inventory: Inventory) -> RuntimeAttestation:
    """Make an attestation from a bundle.

    The bundle must verify under a trusted key, and hold a whole passing run of these lessons.
    """
    # The daily check has no report, and need not load the verifier.
    from benchseal.verifier.checks import open_evidence

    with open_evidence(report, keys) as found:
        runners = found.sound_run().runners.values()
        training = [one for one in runners if one.evidence and isinstance(one.summary, MnistSummary)]
        outcome = min(
            training, key=lambda one: family_of(one.protocol.name) != inventory.family, default=None
        )
        if found.manifest_sha256 is None:
            raise CannotProceed(f"{report} is not sealed.", "Seal it first, with benchseal seal.")
        if not found.trusted:
            raise CannotProceed(f"No key was given to trust for {report}.", "Add --key with its signer's.")
    if outcome is None or outcome.evidence is None:
        raise BadEvidence(f"{report} holds no training runs, so there is nothing to attest.")
    summary, evidence, meaning = outcome.signed, outcome.evidence, meaning_of(outcome)
    assert isinstance(summary, MnistSummary)
    name = summary.course if isinstance(summary, CourseSummary) else BUILT_IN
    if (family_of(summary.protocol), name) != (inventory.family, inventory.name):
        raise BadEvidence(f"{report} is a run of {name}, not of {inventory.name}.")
    if summary.claim != inventory.strongest:
        raise BadEvidence(
            f"{report} has earned only {summary.claim}, and an attestation needs {inventory.strongest}.",
            "benchseal verify lists the unmet conditions.",
        )
    if any(deviation.code == "source-changed" for deviation in summary.deviations):
        raise BadEvidence(
            f"The lessons' source changed during the run in {report}.", "Attest a run of one source."
        )
    attested = Attested(
        name=inventory.name,
        protocol=summary.protocol,
        claim=summary.claim,
        runs=summary.runs,
        passed=summary.passed,
        hardware=meaning.behind,
        date=day(max(entry.started for entry in evidence.units.values())),
        report_sha256=found.manifest_sha256,
        source_snapshot=snapshot_of(evidence.plan.spec),
        limits=(
            *(f"Does not show: {line}" for line in meaning.does_not_show),
            *(f"Only declared: {line}" for line in meaning.declared),
            *(f"Deviation: {deviation}" for deviation in summary.deviations),
        ),
    )
    return RuntimeAttestation.of(attested)


def changed_lessons(then: Mapping[str, str], now: Mapping[str, str]) -> tuple[str, ...]:
    """List the lessons that were changed, added or removed between two snapshots."""
    return tuple(sorted(name for name in {*then, *now} if then.get(name) != now.get(name)))
