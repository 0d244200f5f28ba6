"""The audit's part that needs a task's files. Its verdict is derived from the records, in the protocol."""

import time

from benchseal.protocols.polyglot.records import Audit, TaskFacts, text_sha256
from benchseal_runners.exercism.corpus import Task
from benchseal_runners.exercism.languages import reference_files
from benchseal_runners.sandbox import TaskFolder


def _fixed(task: Task) -> dict[str, bytes]:
    return {path: data for path, data in task.visible.items() if path not in task.solution}


def facts_of(task: Task, tests: tuple[str, ...]) -> TaskFacts:
    """Collect what the audit needs to know of a task. `tests` are those that its reference passes."""
    reference = {
        path: text_sha256(data.decode("utf-8-sig", "replace")) for path, data in reference_files(task).items()
    }
    return TaskFacts(task.solution, tuple(_fixed(task)), reference, tests)


def audit(task: Task, folder: TaskFolder) -> Audit:
    """List the support and build files that had changed by the end of a passing test.

    Test files are left out: they were restored just before it, and its command may edit them.
    """
    began = time.monotonic_ns()
    expected = {path: data for path, data in _fixed(task).items() if path not in task.tests}
    altered = tuple(path for path, data in expected.items() if folder.read(path, len(data)) != data)
    return Audit(altered, (time.monotonic_ns() - began) // 10**6)
