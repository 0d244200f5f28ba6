"""A user's course, which is compared as the built-in lessons are."""

from benchseal.analysis.views.mnist import TrainingView


class CourseView(TrainingView):
    title = "Course"
    factor_of = {"name": "inputs", "lessons": "inputs"}

    @property
    def suite(self) -> str:
        """Also where `run mnist` made it, so that it compares with what `run course` makes."""
        return "course"


VIEW = CourseView
