"""A course's run in words."""

from collections import Counter

from benchseal.analysis.views.course.table import as_text, results_table
from benchseal.format.text import counted
from benchseal.protocols.course import CourseEvidence, CourseSummary
from benchseal.wording import Meaning
from benchseal.wording.mnist import NO_PAPER, describe_unmet, hardware


def describe(evidence: CourseEvidence, summary: CourseSummary) -> Meaning:
    routes = Counter(lesson.data for lesson in evidence.plan.spec.lessons.values())
    gpus = (entry.result.attempts[-1].gpu for entry in evidence.units.values())
    shows = (f"{counted(summary.passed, 'run')} exited with 0 and left the declared artifacts and metrics.",)
    return Meaning(
        headline=(
            f"{summary.passed} of {summary.runs} runs of the course {summary.course} passed,"
            f" {summary.first_try_passed} at the first try"
        ),
        behind=hardware(evidence, summary.device, gpus),
        shows=shows if summary.passed else (),
        does_not_show=(
            *describe_unmet("executed", summary.lacks),
            "That a lesson read the data that it declares, or learned from it.",
            NO_PAPER,
            *(["That the lessons run on a GPU."] if summary.device == "cpu" else []),
        ),
        declared=(
            f"The lessons' data: {', '.join(f'{count} {route}' for route, count in routes.items())}.",
            "The device, the times, the metrics and the hashes of source, data and artifacts.",
        ),
        table=as_text(results_table(evidence), evidence.plan.spec.baseline),
    )
