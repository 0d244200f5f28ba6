"""Polyglot: three verdicts for each task, and its time and cost."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from msgspec import structs

from benchseal.analysis.results import Result, Task
from benchseal.analysis.scores import Cause, Score
from benchseal.analysis.tolerances import Tolerance
from benchseal.analysis.transcripts import Conversation, Part, attached
from benchseal.analysis.view import TaskRow, View, score_of
from benchseal.analysis.views.polyglot.exports import csv_table, leaderboard_row
from benchseal.analysis.views.selfcheck import toolchains
from benchseal.format.records import digest
from benchseal.format.text import counted
from benchseal.protocols.polyglot.records import PolyglotEvidence, Rules
from benchseal.protocols.polyglot.summary import PolyglotSummary, TaskResult
from benchseal.protocols.shared.model import unanswered_in


class PolyglotView(View[PolyglotEvidence, PolyglotSummary]):
    title = "Polyglot"
    factor_of = {"aider": "software"} | dict.fromkeys(("corpus", "toolchains", "tasks", "order", "preflight"))
    files = {
        "csv": lambda view: csv_table(view.evidence, view.summary),
        "leaderboard": lambda view: leaderboard_row(view.evidence, view.summary),
    }

    @cached_property
    def _done(self) -> Mapping[str, TaskResult]:
        return {task.task: task for task in self.summary.results}

    def _cause(self, task: str) -> Cause | None:
        """Say why the model gave no answer. A solution whose tests run out of time is an answer."""
        run = self.evidence.units[task].result
        if run.passed:
            return None
        if self._done[task].cause == "sandbox-denial":
            return "sandbox-denial"
        asked = [exchange for exchange in run.attempts[-1].exchanges if exchange.purpose != "summary"]
        return "timeout" if run.out_of_time else unanswered_in(asked)

    def scores(self) -> Sequence[Score]:
        done = self._done.values()
        causes = {task.task: self._cause(task.task) for task in done}
        return (
            score_of(
                "final passes", {task.task: task.final_pass for task in done}, causes, series="polyglot"
            ),
            Score("first passes", {task.task: task.first_pass for task in done}, gate=None),
            Score("audited passes", {task.task: task.audited_pass for task in done}),
        )

    def units_by_task(self) -> Mapping[str, str]:
        """The preflight is no part of the score."""
        return {task: task for task in self._done}

    def task(self, name: str, unit: str) -> Task:
        """Most exercises are there in several languages, and are one cluster."""
        return structs.replace(
            super().task(name, unit),
            content={"its input": self.evidence.plan.spec.corpus.tasks[name]},
            cluster=name.partition("/")[2],
            output=digest(self.evidence.units[unit].result.files),
            time_ms=self._done[name].duration_ms,
            test_ms=self._done[name].test_ms,
        )

    def terms(self) -> dict[str, object]:
        """The number of attempts and the tests' time limit decide what counts as a pass."""
        rules = self.evidence.plan.spec.rules
        return super().terms() | {"attempts": rules.attempts, "test-seconds": rules.test_seconds}

    def tolerance(self, score: Score) -> Tolerance | None:
        """The first attempt's passes are exempt, as they are from the gate."""
        return Tolerance(0.05) if score.gate else None

    def benchmarks(self, whole: Result) -> Sequence[Result]:
        spec = self.evidence.plan.spec
        about = f"{spec.corpus}, {counted(spec.rules.attempts, 'attempt')}"
        if spec.rules.test_seconds != Rules().test_seconds:
            about += f", {spec.rules.test_seconds:,} s for the tests"
        settings, lowered_by = dict(whole.settings), dict(whole.lowered_by)
        if spec.rules.temperature > 0:
            del settings["protocol.rules.seed"]
            lowered_by.pop("seed", None)
        if "order" in lowered_by:
            settings["protocol.order"] = list(spec.order)
        whole = replace(whole, settings=settings, lowered_by=lowered_by, task_settings=toolchains(self))
        return (replace(whole, about=about, outputs="solutions"),)

    def task_rows(self) -> Iterator[TaskRow]:
        for result in self._done.values():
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


VIEW = PolyglotView
