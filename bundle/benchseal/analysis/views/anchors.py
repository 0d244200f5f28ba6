"""Anchors: a task passes only if each of its repeats does, and any lost task is a regression."""

from collections.abc import Mapping, Sequence
from typing import Self

from benchseal.analysis.view import Score, View
from benchseal.format.records import plain
from benchseal.protocols.anchors import AnchorsEvidence, AnchorsSummary, TaskResult, check_input, task_of


class AnchorsView(View[AnchorsEvidence, AnchorsSummary]):
    title = "Anchors"
    factor_of = {"tasks": "inputs"}
    any_loss_regresses = True
    failure_files = {
        "check.log": "The check's log",
        "changes.diff": "The agent's diff",
        "command.log": "The agent's log",
    }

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

    def definitions(self, other: Self) -> Mapping[str, object]:
        plan, theirs = self.evidence.plan, other.evidence.plan.inputs
        found = {}
        for name, task in plan.spec.tasks.items():
            parts = {**plain(task), "its folder": plan.inputs.get(name)}
            # A run of the first release has no such hash.
            if check_input(name) in plan.inputs and check_input(name) in theirs:
                parts["files that its check uses"] = plan.inputs[check_input(name)]
            found[name] = parts
        return found

    def terms(self, other: Self) -> Mapping[str, object]:
        return {"repeats": self.evidence.plan.spec.repeats}


VIEW = AnchorsView
