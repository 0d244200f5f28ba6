"""Which code a lesson consists of, and its hash."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from benchseal.format.records import digest
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.records import LessonName
from benchseal_runners.training.sources import code_sha256

PACKAGE = Path(__file__).parent
README = PACKAGE / "lessons" / "README.md"

_SHARED = ("train.py", "loop.py", "generated.py", "lessons/lesson.py", "lessons/classifier.py")


def _files(lesson: LessonName) -> Iterable[str]:
    has_levels = pins.LESSONS[lesson].budget.steps is not None
    return *_SHARED, *(["lessons/denoiser.py"] if has_levels else []), f"lessons/{lesson}.py"


@cache
def source_sha256(lesson: LessonName) -> str:
    return digest({name: code_sha256(PACKAGE / name) for name in _files(lesson)})
