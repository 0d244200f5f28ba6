"""Test each sealed attempt again, against the corpus's own tests, with no model and no Aider."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from benchseal.format.replay import ReplayVerdict
from benchseal.protocols.polyglot.audit import audit_findings, cause_of
from benchseal.protocols.polyglot.records import PolyglotEvidence, TaskRun, task_of
from benchseal_runners.api import Replayer, ReplayUnit
from benchseal_runners.exercism.corpus import Task, sealed_tasks
from benchseal_runners.exercism.languages import laid_out, prepare_languages, run_tests
from benchseal_runners.polyglot.attempts import write_edit
from benchseal_runners.polyglot.audit import audit, facts_of
from benchseal_runners.polyglot.prompts import is_missing_dependency
from benchseal_runners.polyglot.settings import PolyglotSettings
from benchseal_runners.sandbox import Sandbox, open_sandbox
from benchseal_runners.sandbox.folder import is_relative_name
from benchseal_runners.selfcheck.runner import default_jobs
from benchseal_runners.settings import Settings


def replayer(evidence: PolyglotEvidence, settings: Settings) -> Replayer:
    spec = evidence.plan.spec

    @contextmanager
    def opened(units: tuple[str, ...]) -> Iterator[ReplayUnit]:
        tasks = sealed_tasks(spec.corpus, map(task_of, units), settings.of(PolyglotSettings).corpus)
        # The bundle's limit counts only up to the replayer's own, so that it cannot tie up their machine.
        seconds = min(spec.rules.test_seconds, settings.of(PolyglotSettings).test_seconds)
        with open_sandbox(settings.sandbox) as sandbox:
            prepare_languages(sandbox, tasks.values())
            yield partial(_replay, evidence, sandbox, tasks, seconds)

    return Replayer(tuple(evidence.units), opened, default_jobs())


def _replay(
    evidence: PolyglotEvidence, sandbox: Sandbox, tasks: dict[str, Task], seconds: int, unit: str
) -> tuple[ReplayVerdict, str]:
    spec, sealed = evidence.plan.spec, evidence.units[unit].result
    if (task := tasks.get(task_of(unit))) is None:
        return "not-replayed", "polyglot.corpus does not hold this task with the sealed hash"
    facts = spec.tasks[task.id]
    if facts_of(task, facts.tests) != facts:
        return "disagreed", "the plan misstates the task's files or its reference"
    if not all(map(is_relative_name, sealed.files)):
        return "disagreed", "an attempt holds a file outside the task's folder"
    attempts = []
    with laid_out(sandbox, task) as folder:
        for number, attempt in enumerate(sealed.attempts, 1):
            write_edit(folder, attempt.edit.files)
            tested = run_tests(sandbox, task, folder, timeout=seconds)
            if tested.run.passed != attempt.test.passed:
                said = f"attempt {number} {attempt.test.outcome} in the bundle, but {tested.run.outcome} here"
                if attempt.test.exit_code is None:
                    return "not-replayed", f"{said}, on what may be a faster machine"
                if tested.run.exit_code is None and seconds < spec.rules.test_seconds:
                    return "not-replayed", f"{said}; raise polyglot.test_seconds"
                return "disagreed", said
            attempts.append(
                replace(attempt, test=tested.run, missing_dependency=is_missing_dependency(task, tested))
            )
        again = TaskRun(tuple(attempts), sealed.out_of_time, audit(task, folder) if sealed.passed else None)
    if not sealed.passed:
        return "agreed", f"failed at attempt {len(attempts)}: {cause_of(again)}"
    stated, found = (list(audit_findings(task.id, facts, run)) for run in (sealed, again))
    if found and not stated:
        return "disagreed", f"passed the audit in the bundle, but here {found[0]}"
    if stated and not found:
        return "disagreed", f"passed the audit here, but in the bundle {stated[0]}"
    return "agreed", f"passed at attempt {len(attempts)}, and {'failed' if found else 'passed'} the audit"
