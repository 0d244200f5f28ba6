"""RLVR: the trained model's last evaluation, task by task, with every earlier one behind it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

from benchseal.analysis.results import Result, Task
from benchseal.analysis.scores import Score
from benchseal.analysis.spreadsheet import to_csv
from benchseal.analysis.tolerances import Tolerance
from benchseal.analysis.transcripts import Part
from benchseal.analysis.view import TaskRow, View
from benchseal.format.records import digest
from benchseal.protocols.ipo.tasks import IpoTask
from benchseal.protocols.rlvr.curriculum import Curriculum, curriculum_of
from benchseal.protocols.rlvr.grading import decode_questions
from benchseal.protocols.rlvr.records import (
    SECOND_SUITE,
    Evaluation,
    Question,
    RlvrEvidence,
    RlvrSummary,
    Steps,
    evaluations,
    replies_of,
)
from benchseal.protocols.rlvr.schedule import schedule
from benchseal.protocols.rlvr.summary import grades_of, passes_of, recalled
from benchseal.wording.rlvr import evaluation_name, trained_name

QUESTION = "question:"
"""Before the id of a question of the second suite, so that it is never that of a problem."""


def _rollouts_csv(view: "RlvrView") -> bytes:
    def rows() -> Iterator[tuple[str | int | float | None, ...]]:
        evidence = view.evidence
        for unit, entry in zip(schedule(evidence.plan.spec), evidence.units.values(), strict=False):
            steps = entry.result.steps if isinstance(entry.result, Steps) else ()
            for step, groups in zip(unit.steps, steps, strict=False):
                for group in groups:
                    for one in group.rollouts:
                        yield unit.arm, unit.round, step, group.task, one.reply, one.grade, one.reward

    return to_csv(("arm", "round", "step", "task", "reply", "grade", "reward"), rows())


class RlvrView(View[RlvrEvidence, RlvrSummary]):
    title = "RLVR"
    factor_of = {
        "tasks": "inputs",
        "test_time": "inputs",
        "processes": "machine",
        "libraries": "software",
        "python": "software",
    }
    files = {"csv": _rollouts_csv}

    @cached_property
    def curriculum(self) -> Curriculum:
        return curriculum_of(self.evidence)

    @cached_property
    def held_out(self) -> Mapping[str, IpoTask]:
        return {task.id: task for task in self.curriculum.held_out}

    @cached_property
    def questions(self) -> Mapping[str, Question]:
        return decode_questions(self.evidence.inputs[SECOND_SUITE])

    @cached_property
    def _last(self) -> tuple[str, Evaluation]:
        """The trained arm's latest evaluation. Before its first, there is nothing to score."""
        units = [scores.unit for scores in self.summary.evaluations if scores.arm == "trained"]
        return (
            (units[-1], evaluations(self.evidence)[units[-1]])
            if units
            else ("", Evaluation(None, (), (), ()))
        )

    @property
    def model_name(self) -> str:
        return trained_name(self.evidence.plan.spec)

    def scores(self) -> Sequence[Score]:
        main = "programs" if self.evidence.plan.spec.test_time else "held-out"
        answered = {QUESTION + name: right for name, right in recalled(self._last[1], self.questions).items()}
        return (
            Score(main, passes_of(self._last[1]), series=f"rlvr {main}"),
            Score("second suite", answered, series="rlvr second suite"),
        )

    def units_by_task(self) -> Mapping[str, str]:
        return {task: self._last[0] for score in self.scores() for task in score.values}

    def task(self, name: str, unit: str) -> Task:
        """The tasks of one problem are a cluster. All are evaluated in one batch, so none has a time."""
        if name in self.evidence.plan.spec.test_time:
            return Task(unit, {"its input": sorted(self.curriculum.test_inputs(name))})
        if name in self.held_out:
            task = self.held_out[name]
            return Task(unit, {"its input": digest([task.prompt, task.truth])}, cluster=task.problem)
        return Task(unit, {"its input": digest(self.questions[name.removeprefix(QUESTION)])})

    def terms(self) -> dict[str, object]:
        """A prefill does the format for the model, so scores with and without one are not alike."""
        spec = self.evidence.plan.spec
        return super().terms() | {"rlvr.prefill": spec.prefill and not spec.test_time}

    def settings(self) -> dict[str, object]:
        return super().settings() | {"inputs.hash of": self.evidence.plan.inputs}

    def tolerance(self, score: Score) -> Tolerance | None:
        """Wide, since rounding sends training down another path. The second suite is too small."""
        return None if score.name == "second suite" else Tolerance(0.1)

    def contradictions(self, again: Self) -> Iterator[str]:
        if self.summary.verdict != again.summary.verdict:
            yield f"the run's own verdict was {self.summary.verdict}, and is {again.summary.verdict}"

    def benchmarks(self, whole: Result) -> Sequence[Result]:
        """Runs are ranked together if they were evaluated alike, whatever their training was."""
        spec = self.evidence.plan.spec
        about = "the built-in easy tasks" if spec.tasks == "easy" else "held-out IPO tasks"
        about = "programs, after test-time training" if spec.test_time else about
        return (replace(whole, about=about, wall_ms=self.wall_ms(self.evidence.units)),)

    def task_rows(self) -> Iterator[TaskRow]:
        """List the held-out tasks and then the questions, each with how the trained arm got there."""
        done = evaluations(self.evidence)
        line = [done[scores.unit] for scores in self.summary.evaluations if scores.arm != "control"]
        if not self._last[0]:
            return
        grades = list(map(grades_of, line))
        for task, earned in grades[-1].items():
            yield TaskRow(task, earned == "correct", earned, " > ".join(one[task] for one in grades), 0)
        answers = [recalled(evaluation, self.questions) for evaluation in line]
        for name, right in answers[-1].items():
            words = ["correct" if one[name] else "wrong" for one in answers]
            yield TaskRow(QUESTION + name, right, words[-1], " > ".join(words), 0)

    def task_parts(self, task: str) -> Iterator[Part]:
        """Give the question, and its reply in each evaluation."""
        is_question = task not in grades_of(self._last[1])
        name = task.removeprefix(QUESTION) if is_question else task
        if is_question:
            yield Part("The question", self.questions[name].question)
            yield Part("The answer", self.questions[name].answer)
        elif task in self.held_out:
            yield Part("The question", self.held_out[task].prompt)
            yield Part("One right answer", self.held_out[task].answer)
        for scores, evaluation in zip(
            self.summary.evaluations, evaluations(self.evidence).values(), strict=True
        ):
            replies = list(replies_of(evaluation))
            reply = next(
                text for asked, text in (reversed(replies) if is_question else replies) if asked == name
            )
            verdict = "" if is_question else f": {grades_of(evaluation)[task]}"
            yield Part(f"{evaluation_name(scores)}{verdict}", reply)


VIEW = RlvrView
