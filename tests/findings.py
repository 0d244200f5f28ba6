"""Signed findings about any bundle, made without doing the work."""

from pathlib import Path

from msgspec.structs import replace

from benchseal.format.authorship import AuthorshipOutcome, UnitAuthorship, worst
from benchseal.format.replay import Finding, Link
from benchseal.signing.findings import read_findings
from benchseal.signing.statements import Retraction, sign_finding
from benchseal.verifier.checks import open_evidence
from benchseal.verifier.standing import answered_units, conversation_units
from tests.forgery import KEY, OTHER_KEY

REPLAYED = read_findings([Path(__file__).parent / "frozen/v1/replay.json"])[0].outcome


def replay_file(bundle, path, verdict="agreed", *, key=OTHER_KEY, conversation="agreed", units=None):
    """`verdict` and `conversation` are those of every unit, or of each of `units`."""
    with open_evidence(bundle) as found:
        findings = []
        for runner, outcome in found.outcomes.items():
            asked = conversation_units(outcome)
            for unit in outcome.evidence.units if outcome.evidence else ():
                links = (Link("conversation", conversation, ""),) if unit in asked else ()
                if units is None or unit in units:
                    findings.append(Finding(runner, unit, verdict, "what its tests gave here", links))
    outcome = replace(REPLAYED, manifest_sha256=found.manifest_sha256, findings=tuple(findings))
    path.write_bytes(sign_finding(outcome, key))
    return path


def authorship_file(bundle, path, verdict="consistent", *, key=OTHER_KEY, inconclusive=0):
    """The first `inconclusive` units of each runner are that, and the rest have `verdict`."""
    with open_evidence(bundle) as found:
        findings = tuple(
            UnitAuthorship(
                runner, unit, True, "inconclusive" if place < inconclusive else verdict, "", 1, 9, 0
            )
            for runner, outcome in found.outcomes.items()
            for place, unit in enumerate(answered_units(outcome))
        )
    outcome = AuthorshipOutcome(
        *(
            worst([one.verdict for one in findings]),
            REPLAYED.replayed,
            REPLAYED.machine,
            "1",
            "their-weights",
        ),
        *({}, "cpu", "float32", None, None, found.manifest_sha256, findings),
    )
    path.write_bytes(sign_finding(outcome, key))
    return path


def retraction_file(bundle, path, *, key=KEY, reason="The prompts leaked the tests", replaced_by=None):
    with open_evidence(bundle) as found:
        outcome = Retraction(REPLAYED.replayed, reason, found.manifest_sha256, replaced_by)
    path.write_bytes(sign_finding(outcome, key))
    return path
