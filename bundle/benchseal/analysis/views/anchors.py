"""Anchors: a task passes only if each of its repeats does, and any lost task is a regression."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from benchseal.analysis.results import Result, Task
from benchseal.analysis.scores import Cause, Score
from benchseal.analysis.transcripts import excerpts
from benchseal.analysis.view import View, score_of
from benchseal.format.records import plain
from benchseal.protocols.anchors import AnchorsEvidence, AnchorsSummary, TaskResult, check_input, task_of

_LOGS = {"check.log": "The check's log", "changes.diff": "The agent's diff", "command.log": "The agent's log"}


class AnchorsView(View[AnchorsEvidence, AnchorsSummary]):
    title = "Anchors"
    factor_of = {"tasks": None}

    @cached_property
    def _settled(self) -> Mapping[str, TaskResult]:
        """One failed repeat settles a task, but a pass needs them all."""
        return {task.task: task for task in self.summary.results if task.passed or task.passes < task.trials}

    def scores(self) -> Sequence[Score]:
        causes: dict[str, Cause] = {}
        for task, unit in self.units_by_task().items():
            trial = self.evidence.units[unit].result
            if not trial.passed and None in (trial.command.exit_code, trial.check.exit_code):
                causes[task] = "timeout"
        passed = {name: task.passed for name, task in self._settled.items()}
        return (score_of("tasks", passed, causes, gate="any-loss", series="anchors"),)

    def units_by_task(self) -> Mapping[str, str]:
        """The first repeat that failed, or else the first."""
        failed_first = sorted(self.evidence.units.values(), key=lambda entry: entry.result.passed)
        units = {task_of(entry.id): entry.id for entry in reversed(failed_first)}
        return {task: units[task] for task in self._settled}

    def task(self, name: str, unit: str) -> Task:
        plan, settled = self.evidence.plan, self._settled[name]
        content = {**plain(plan.spec.tasks[name]), "its folder": plan.inputs.get(name)}
        # A run of the first release has no such hash.
        if check_input(name) in plan.inputs:
            content["files that its check uses"] = plan.inputs[check_input(name)]
        return Task(
            unit,
            content,
            grade=f"flaky: {settled.passes} of {settled.trials} passed"
            if name in self.summary.flaky
            else None,
            output=self.evidence.units[unit].result.diff_sha256,
            time_ms=settled.duration_ms // settled.trials,
            excerpts=() if settled.passed else tuple(excerpts(self.evidence, unit, _LOGS)),
        )

    def terms(self) -> dict[str, object]:
        return {"repeats": self.evidence.plan.spec.repeats}

    def benchmarks(self, whole: Result) -> Sequence[Result]:
        return (replace(whole, outputs="diffs", wall_ms=self.wall_ms(self.evidence.units)),)


VIEW = AnchorsView
