"""A self-check in words."""

from benchseal.protocols.selfcheck import SelfcheckEvidence, SelfcheckSummary
from benchseal.wording import Meaning


def describe(evidence: SelfcheckEvidence, summary: SelfcheckSummary) -> Meaning:
    spec = evidence.plan.spec
    findings = {
        "Stubs that pass untouched": summary.stub_passed,
        "Tasks that run no test": summary.no_tests,
        "Tasks with skipped tests": [f"{task} ({count})" for task, count in summary.skipped_tests],
    }
    unaudited = () if spec.linter else ("Whether Aider's linter flags correct code: the audit was off.",)
    unpinned = () if spec.corpus.kind == "pinned" else ("The tasks' content: only its hashes are sealed.",)
    return Meaning(
        headline=f"{summary.reference_passed} of {summary.tasks} reference solutions passed",
        behind=f"{spec.corpus}, under {spec.sandbox}",
        shows=(
            "Whether each task's official solution passes its tests with these toolchains and this sandbox.",
            *(f"{finding}: {', '.join(tasks)}." for finding, tasks in findings.items() if tasks),
        ),
        does_not_show=("Anything about a model: none took part.", *unaudited),
        declared=("The times, the toolchains, and the limits that the sandbox enforced.", *unpinned),
    )
