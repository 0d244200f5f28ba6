"""Anchor tasks in words."""

from benchseal.protocols.anchors import AnchorsEvidence, AnchorsSummary
from benchseal.wording import Meaning


def describe(evidence: AnchorsEvidence, summary: AnchorsSummary) -> Meaning:
    flaky = f", {len(summary.flaky)} flaky" if summary.flaky else ""
    once = ("Whether a task is flaky: each was tried once.",) if summary.repeats == 1 else ()
    return Meaning(
        headline=f"{summary.passed} of {summary.tasks} anchor tasks passed{flaky}",
        behind="the publisher's own commands",
        shows=(f"The verdicts of the publisher's own checks, from {len(evidence.units)} trials.",),
        does_not_show=("A score that can be compared with anyone else's.", *once),
        declared=("That each command and check ran as recorded: anchors are never replayed.",),
    )
