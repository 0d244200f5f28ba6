"""A course is never replayed, and each of its units says why."""

from benchseal.protocols.course import CourseEvidence
from benchseal_runners.api import Replayer, declining
from benchseal_runners.settings import Settings

_REASON = "a course's checkpoints are hashed but not sealed; `benchseal reproduce` trains it again"


def replayer(evidence: CourseEvidence, settings: Settings) -> Replayer:
    return Replayer(tuple(evidence.units), lambda _units: declining(_REASON), sandboxed=False)
