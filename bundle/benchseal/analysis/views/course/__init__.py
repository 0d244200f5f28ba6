"""A user's course, which is compared as the built-in lessons are."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

from msgspec import structs

from benchseal.analysis.results import Result, Task
from benchseal.analysis.scores import Score
from benchseal.analysis.tolerances import EXACT, Tolerance
from benchseal.analysis.view import each
from benchseal.analysis.views.course.table import as_csv, final_values, labels_of, results_table
from benchseal.analysis.views.mnist import TrainingView
from benchseal.format.records import digest, plain
from benchseal.protocols.course import CourseLesson, CourseRun, CourseSpec, MetricRule
from benchseal.protocols.mnist.records import LessonResult

_ROUNDING = 1e-9
"""The tolerance where the seeds have no spread. With 0, one changed seed would count as proof."""
_NOT_THE_WORK = ("source_sha256", "seeds", "attachments", "grace")
_HIGHER = re.compile("acc|accuracy|precision|recall|f1|auc|auroc|m?iou|dice|bleu|rouge|psnr|ssim|reward")
_LOWER = re.compile("loss|error|err|r?mse|mae|nll|ppl|perplexity|wer|cer|fid")


def _usual_direction(metric: str) -> Literal["higher", "lower"] | None:
    """Tell the direction from a name such as `val_acc` or `testLoss`, if all its known words agree."""
    words = {word.lower() for word in re.findall(r"[fF]1|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", metric)}
    is_higher, is_lower = any(map(_HIGHER.fullmatch, words)), any(map(_LOWER.fullmatch, words))
    if is_higher == is_lower:
        return None
    return "higher" if is_higher else "lower"


class CourseView(TrainingView):
    title = "Course"
    factor_of = {"name": "inputs", "lessons": "inputs", "files": "inputs", "baseline": None, "sealed": None}
    files = {"csv": lambda view: as_csv(results_table(view.evidence))}

    @cached_property
    def _records(self) -> Mapping[str, CourseRun]:
        return {unit: entry.result for unit, entry in self.evidence.units.items()}

    @cached_property
    def _runs(self) -> Mapping[str, LessonResult]:
        results = zip(self._records.items(), self.summary.results, strict=True)
        return {unit: structs.replace(result, metrics=final_values(run)) for (unit, run), result in results}

    def scores(self) -> Sequence[Score]:
        """A mean over a baseline and its ablations would mean nothing, so one variant gives the headline."""
        spec: CourseSpec = self.evidence.plan.spec
        scores = list(super().scores())
        headline = next((score for score in scores if score.leads), None)
        if headline is None or not (spec.baseline or any(lesson.variant for lesson in spec.lessons.values())):
            return scores
        compared = spec.baselines()
        lesson = min((self._records[task].lesson for task in headline.values), key=compared.__contains__)
        own = {task for task, run in self._records.items() if run.lesson == lesson}
        name = f"{headline.name} of {labels_of(spec)[lesson]}"
        scores[scores.index(headline)] = replace(
            headline,
            name=name,
            series=f"{self.suite} {name}",
            values={task: value for task, value in headline.values.items() if task in own},
            unanswered={task: cause for task, cause in headline.unanswered.items() if task in own},
        )
        return scores

    @property
    def suite(self) -> str:
        """Also where `run mnist` made it, so that it compares with what `run course` makes."""
        return "course"

    def judged(self, lesson: str, metric: str, score: Score) -> Score:
        """The gate reads each declared metric, and any other whose name tells its direction."""
        declared: CourseLesson = self.evidence.plan.spec.lessons[lesson]
        rule = declared.metric_rules.get(metric, MetricRule())
        direction = rule.better or _usual_direction(metric)
        if direction:
            score = replace(score, gate="worse-mean", lower_is_better=direction == "lower")
        elif metric in declared.metrics:
            score = replace(score, gate="no-direction")
        return replace(score, tolerance=rule.tolerance)

    def tolerance(self, score: Score) -> Tolerance | None:
        """Each declared metric must stay within its own tolerance, or else within the range of its seeds."""
        if score.is_verdict:
            return EXACT if self._declared else None
        if not score.is_part or score.name not in self._declared or not score.values:
            return None
        if score.tolerance is not None:
            return Tolerance(score.tolerance)
        return Tolerance(max(score.values.values()) - min(score.values.values()) or _ROUNDING)

    def contradictions(self, again: Self) -> Iterator[str]:
        for task, run in self._runs.items():
            if run.passed != again._runs[task].passed:
                yield f"{task} passed in only one of the runs"

    @cached_property
    def _declared(self) -> set[str]:
        lessons = self.evidence.plan.spec.lessons
        return {
            f"{run.lesson}/{name}" for run in self._records.values() for name in lessons[run.lesson].metrics
        }

    def content(self, lesson: str) -> Mapping[str, object]:
        """A lesson's declaration defines it. Its source is what is under test, and each seed is a task."""
        declared = {"metric_rules": {}, **plain(self.evidence.plan.spec.lessons[lesson])}
        return {key: value for key, value in declared.items() if key not in _NOT_THE_WORK}

    def task(self, name: str, unit: str) -> Task:
        artifacts = self._records[unit].attempts[-1].artifacts
        return structs.replace(super().task(name, unit), output=digest(artifacts) if artifacts else None)

    def settings(self) -> dict[str, object]:
        """The software is that of the course's own interpreter: the packages that its scripts imported."""
        attempts = [run.attempts[-1] for run in self._records.values()]
        versions = defaultdict(set)
        for attempt in attempts:
            versions["python"].add(attempt.python)
            versions["torch"].add(attempt.torch)
            if attempt.software:
                for name in sorted(set(attempt.software.imported) - {"torch"}):
                    versions[name].add(attempt.software.packages.get(name))
        software = {f"software.{name}": each(seen - {None}) or None for name, seen in versions.items()}
        return super().settings() | software | {"inputs.hash of": self.evidence.plan.inputs}

    def benchmarks(self, whole: Result) -> Sequence[Result]:
        (result,) = super().benchmarks(whole)
        own = [run.repository for run in self._records.values() if run.repository]
        source = structs.replace(result.source, repository=own[-1]) if own else result.source
        return (replace(result, source=source, outputs="artifacts"),)


VIEW = CourseView
