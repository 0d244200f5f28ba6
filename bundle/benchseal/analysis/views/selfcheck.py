"""The self-check: whether each task's reference passed."""

from collections.abc import Sequence
from typing import Any, Self

from benchseal.analysis.view import AnyView, Score, Setup, View
from benchseal.format.records import plain
from benchseal.protocols.selfcheck import SelfcheckEvidence, SelfcheckSummary


def with_corpus(setup: Setup, view: AnyView, other: AnyView) -> Setup:
    """Put a corpus in by its tasks' hashes, with the toolchains of the languages that both runs have."""
    spec, languages = view.evidence.plan.spec, other.evidence.plan.spec.corpus.languages
    toolchains: dict[str, Any] = {
        one.language: plain(one) for one in spec.toolchains if one.language in languages
    }
    setup["software"]["toolchains"] = toolchains
    setup["inputs"] = {"corpus": spec.corpus.tasks}
    return setup


class SelfcheckView(View[SelfcheckEvidence, SelfcheckSummary]):
    title = "Self-check"
    factor_of = {"corpus": None, "toolchains": None, "linter": "software"}

    def scores(self) -> Sequence[Score]:
        passed = {task: entry.result.reference.passed for task, entry in self.evidence.units.items()}
        return (Score("references", passed, suite=self.suite),)

    def setup(self, other: Self) -> Setup:
        return with_corpus(super().setup(other), self, other)


VIEW = SelfcheckView
