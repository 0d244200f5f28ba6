"""The self-check: whether each task's reference passed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

from benchseal.analysis.view import AnyView, Benchmark, Score, Setup, TaskRow, View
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

    def benchmarks(self) -> Sequence[Benchmark]:
        (whole,) = super().benchmarks()
        return (replace(whole, about=str(self.evidence.plan.spec.corpus), is_check=True),)

    def task_rows(self) -> Iterator[TaskRow]:
        for task, entry in self.evidence.units.items():
            reference = entry.result.reference
            detail = "its stub passes too" if entry.result.stub.passed else ""
            yield TaskRow(task, reference.passed, reference.outcome, detail, entry.duration_ms, is_check=True)

    def setup(self, other: Self) -> Setup:
        return with_corpus(super().setup(other), self, other)


VIEW = SelfcheckView
