"""A user's course, which is compared as the built-in lessons are."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from benchseal.analysis.scores import Score
from benchseal.analysis.views.mnist import TrainingView
from benchseal.format.records import plain
from benchseal.protocols.course import CourseLesson, MetricRule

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
    factor_of = {"name": "inputs", "lessons": "inputs"}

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

    def content(self, lesson: str) -> Mapping[str, object]:
        """A lesson's declaration defines it. Its source is what is under test, and each seed is a task."""
        declared = {"metric_rules": {}, **plain(self.evidence.plan.spec.lessons[lesson])}
        return {key: value for key, value in declared.items() if key not in ("source_sha256", "seeds")}

    def settings(self) -> dict[str, object]:
        return super().settings() | {"inputs.hash of": self.evidence.plan.inputs}


VIEW = CourseView
