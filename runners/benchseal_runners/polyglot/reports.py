"""How a finished task went, for the live view."""

from benchseal.protocols.polyglot.audit import audit_findings, cause_of
from benchseal.protocols.polyglot.records import PREFLIGHT, PolyglotSpec, TaskRun, task_of
from benchseal_runners.api import Trouble, UnitReport

_TIMEOUTS = Trouble("ran out of time", "Check the server's speed, and polyglot.task_seconds.")
_NO_EDITS = Trouble("got no edit", "Check the server's chat template, and polyglot.output_tokens.")


def task_report(spec: PolyglotSpec, unit: str, run: TaskRun) -> UnitReport:
    """Give a task's verdict and cause. A preflight task is left out of the score."""
    task = task_of(unit)
    if not run.passed:
        verdict = f"failed: {cause_of(run)}"
    elif any(audit_findings(task, spec.tasks[task], run)):
        verdict = "passed, but failed the audit"
    else:
        verdict = "passed" if len(run.attempts) == 1 else f"passed at attempt {len(run.attempts)}"
    trouble = None
    if run.out_of_time:
        trouble = _TIMEOUTS
    elif not any(attempt.edit.applied for attempt in run.attempts):
        trouble = _NO_EDITS
    passed = None if unit.startswith(PREFLIGHT) else run.passed
    return UnitReport(verdict, passed, run.exchanges, spec.model.prices, trouble)
