"""Polyglot: three verdicts for each task, and its time and cost."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

from benchseal.analysis.transcripts import Conversation, Part, attached
from benchseal.analysis.view import Benchmark, Score, Setup, TaskRow, View
from benchseal.analysis.views.polyglot.exports import csv_table, leaderboard_row
from benchseal.analysis.views.selfcheck import with_corpus
from benchseal.format.text import counted
from benchseal.protocols.polyglot.records import PolyglotEvidence, Rules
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

    def benchmarks(self) -> Sequence[Benchmark]:
        """The number of attempts and the tests' time limit decide what counts as a pass."""
        (whole,) = super().benchmarks()
        spec = self.evidence.plan.spec
        rules = spec.rules
        about = f"{spec.corpus}, {counted(rules.attempts, 'attempt')}"
        if rules.test_seconds != Rules().test_seconds:
            about += f", {rules.test_seconds:,} s for the tests"
        return (replace(whole, work=[whole.work, rules.attempts, rules.test_seconds], about=about),)

    def task_rows(self) -> Iterator[TaskRow]:
        for result in self.results:
            details: list[str] = [result.cause] if result.cause else []
            if result.final_pass and not result.first_pass:
                details.append(f"at attempt {result.attempts}")
            details += (f"failed the audit: {finding}" for finding in result.findings)
            verdict = "passed" if result.final_pass else "failed"
            yield TaskRow(result.task, result.final_pass, verdict, "; ".join(details), result.duration_ms)

    def task_parts(self, task: str) -> Iterator[Part]:
        """Give each attempt's conversation, diff and test log."""
        entry = self.evidence.units[task]
        conversation = Conversation(self.evidence, entry)
        asked = 0
        for number, attempt in enumerate(entry.result.attempts, 1):
            yield from conversation.parts(asked, asked + len(attempt.exchanges))
            asked += len(attempt.exchanges)
            yield attached(self.evidence, entry, f"changes-{number}.diff", f"Diff of attempt {number}")
            title = f"Test log of attempt {number} ({attempt.test.outcome})"
            yield attached(self.evidence, entry, f"test-{number}.log", title)

    def units_by_task(self) -> Mapping[str, str]:
        """The preflight is no part of the score."""
        return {result.task: result.task for result in self.results}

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
