"""The self-check: whether each task's reference passed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from benchseal.analysis.results import Result, Task
from benchseal.analysis.scores import Score
from benchseal.analysis.tolerances import EXACT, Tolerance
from benchseal.analysis.view import AnyView, TaskRow, View, flattened
from benchseal.format.records import plain
from benchseal.protocols.selfcheck import SelfcheckEvidence, SelfcheckSummary


def toolchains(view: AnyView) -> dict[str, object]:
    """Give the settings of each language that a run has."""
    by_language = {chain.language: plain(chain) for chain in view.evidence.plan.spec.toolchains}
    return flattened(by_language, "software.toolchains.")


class SelfcheckView(View[SelfcheckEvidence, SelfcheckSummary]):
    title = "Self-check"
    factor_of = {"corpus": None, "toolchains": None, "linter": "software"}

    def scores(self) -> Sequence[Score]:
        passed = {task: entry.result.reference.passed for task, entry in self.evidence.units.items()}
        return (Score("references", passed, series="selfcheck"),)

    def task(self, name: str, unit: str) -> Task:
        content = {"its input": self.evidence.plan.spec.corpus.tasks[name]}
        return structs.replace(super().task(name, unit), content=content)

    def tolerance(self, score: Score) -> Tolerance:
        return EXACT

    def benchmarks(self, whole: Result) -> Sequence[Result]:
        about = str(self.evidence.plan.spec.corpus)
        return (replace(whole, about=about, is_check=True, task_settings=toolchains(self)),)

    def task_rows(self) -> Iterator[TaskRow]:
        for task, entry in self.evidence.units.items():
            reference = entry.result.reference
            detail = "its stub passes too" if entry.result.stub.passed else ""
            yield TaskRow(task, reference.passed, reference.outcome, detail, entry.duration_ms, is_check=True)


VIEW = SelfcheckView
