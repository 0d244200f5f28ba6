"""Polyglot: three verdicts for each task, and its time and cost."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Self

from benchseal.analysis.view import Score, Setup, View
from benchseal.analysis.views.polyglot.exports import csv_table, leaderboard_row
from benchseal.analysis.views.selfcheck import with_corpus
from benchseal.protocols.polyglot.records import PolyglotEvidence
from benchseal.protocols.polyglot.summary import PolyglotSummary, TaskResult, as_shown


class PolyglotView(View[PolyglotEvidence, PolyglotSummary]):
    title = "Polyglot"
    factor_of = {"aider": "software"} | dict.fromkeys(("corpus", "toolchains", "tasks", "order", "preflight"))
    files = {
        "csv": lambda view: csv_table(view.evidence, view.summary),
        "leaderboard": lambda view: leaderboard_row(view.evidence, view.summary),
    }

    @cached_property
    def results(self) -> Sequence[TaskResult]:
        """The finished tasks, with the figures that every command shows."""
        return as_shown(self.evidence, self.summary).results

    def scores(self) -> Sequence[Score]:
        done = self.results
        return (
            Score("final passes", {task.task: task.final_pass for task in done}, suite=self.suite),
            Score("first passes", {task.task: task.first_pass for task in done}, gates=False),
            Score("audited passes", {task.task: task.audited_pass for task in done}),
        )

    def time_ms(self) -> Mapping[str, int]:
        return {task.task: task.duration_ms for task in self.results}

    def wall_ms(self) -> int:
        return self.summary.times.wall_ms

    def cost_microusd(self, tasks: Collection[str]) -> int | None:
        costs = [task.use.cost_microusd for task in self.results if task.task in tasks]
        return None if None in costs else sum(filter(None, costs))

    def cluster_of(self, task: str) -> str:
        """Most exercises are there in several languages."""
        return task.partition("/")[2]

    def setup(self, other: Self) -> Setup:
        found = with_corpus(super().setup(other), self, other)
        theirs = set(other.evidence.plan.spec.order)
        found["protocol"]["order of the shared tasks"] = [
            task for task in self.evidence.plan.spec.order if task in theirs
        ]
        return found


VIEW = PolyglotView
