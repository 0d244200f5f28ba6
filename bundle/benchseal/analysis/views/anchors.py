"""Anchors: a task passes only if each of its repeats does, and any lost task is a regression."""

from collections.abc import Iterator, Mapping, Sequence

from benchseal.analysis.records import Details, Paired
from benchseal.analysis.view import Score, View
from benchseal.protocols.anchors import AnchorsEvidence, AnchorsSummary, TaskResult, task_of


class AnchorsView(View[AnchorsEvidence, AnchorsSummary]):
    title = "Anchors"
    factor_of = {"tasks": "inputs"}

    def _settled(self) -> list[TaskResult]:
        """One failed repeat settles a task, but a pass needs them all."""
        return [task for task in self.summary.results if task.passed or task.passes < task.trials]

    def scores(self) -> Sequence[Score]:
        return (Score("tasks", {task.task: task.passed for task in self._settled()}, suite=self.suite),)

    def time_ms(self) -> Mapping[str, int]:
        return {task.task: task.duration_ms // task.trials for task in self._settled()}

    def units_by_task(self) -> Mapping[str, str]:
        """The first repeat that failed, or else the first."""
        failed_first = sorted(self.evidence.units.values(), key=lambda entry: entry.result.passed)
        return {task_of(entry.id): entry.id for entry in reversed(failed_first)}

    def task_diff_sha256(self, task: str) -> str:
        return self.evidence.units[self.units_by_task()[task]].result.diff_sha256

    def regressions(self, scores: Sequence[Paired], details: Details | None) -> Iterator[str]:
        """Fewer than six flips are never significant, and a set of anchors is small."""
        for score in scores:
            if score.lost:
                yield f"lost {', '.join(score.lost)}"


VIEW = AnchorsView
