"""A user's course, which is compared as the built-in lessons are."""

import re
from collections.abc import Mapping
from typing import Self

from benchseal.analysis.views.mnist import Direction, TrainingView
from benchseal.format.records import plain
from benchseal.protocols.course import CourseLesson, MetricRule

_HIGHER = re.compile("acc|accuracy|precision|recall|f1|auc|auroc|m?iou|dice|bleu|rouge|psnr|ssim|reward")
_LOWER = re.compile("loss|error|err|r?mse|mae|nll|ppl|perplexity|wer|cer|fid")


def _usual_direction(metric: str) -> Direction | None:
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

    def metric_rule(self, lesson: str, metric: str) -> tuple[Direction | None, float | None]:
        """The gate reads each declared metric, and any other whose name tells its direction."""
        declared: CourseLesson = self.evidence.plan.spec.lessons[lesson]
        rule = declared.metric_rules.get(metric, MetricRule())
        direction = rule.better or _usual_direction(metric)
        if direction is None and metric in declared.metrics:
            direction = "unknown"
        return direction, rule.tolerance

    def definitions(self, other: Self) -> Mapping[str, object]:
        """A lesson's declaration defines it. Its source is what is under test, and each seed is a task."""
        found = {}
        for unit, entry in self.evidence.units.items():
            declared = plain(self.evidence.plan.spec.lessons[entry.result.lesson])
            found[unit] = {key: declared[key] for key in declared.keys() - {"source_sha256", "seeds"}}
        return found


VIEW = CourseView
