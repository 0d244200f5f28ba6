"""Test each task's reference and stub again, from the replayer's own copy of the corpus."""

from collections.abc import Iterator
from contextlib import contextmanager

from benchseal.format.replay import ReplayVerdict
from benchseal.protocols.selfcheck import SelfcheckEvidence
from benchseal.protocols.shared.testbed import TestRun
from benchseal_runners.api import Replayer, ReplayUnit
from benchseal_runners.engine.processors import across_processors
from benchseal_runners.exercism.choices import exercism_choices
from benchseal_runners.exercism.corpus import Task, sealed_tasks
from benchseal_runners.exercism.languages import laid_out, prepare_languages, reference_files, run_tests
from benchseal_runners.sandbox import Sandbox, open_sandbox
from benchseal_runners.selfcheck.runner import default_jobs
from benchseal_runners.settings import Settings


def replayer(evidence: SelfcheckEvidence, settings: Settings) -> Replayer:
    @contextmanager
    def opened(units: tuple[str, ...]) -> Iterator[ReplayUnit]:
        tasks = sealed_tasks(evidence.plan.spec.corpus, units, exercism_choices(settings).corpus)
        with open_sandbox(settings.sandbox) as sandbox:
            prepare_languages(sandbox, tasks.values())
            yield lambda unit: across_processors(evidence, unit, _replay(evidence, sandbox, tasks, unit))

    return Replayer(tuple(evidence.units), opened, default_jobs())


def _counts(run: TestRun) -> str:
    return f"{run.tests.ran} tests run and {len(run.tests.skipped)} skipped"


def _replay(
    evidence: SelfcheckEvidence, sandbox: Sandbox, tasks: dict[str, Task], unit: str
) -> tuple[ReplayVerdict, str]:
    if (task := tasks.get(unit)) is None:
        return "not-replayed", "polyglot.corpus does not hold this task with the sealed hash"
    sealed = evidence.units[unit].result
    for name, files, stated in (
        ("reference", reference_files(task), sealed.reference),
        ("stub", {}, sealed.stub),
    ):
        with laid_out(sandbox, task, files) as folder:
            found = run_tests(sandbox, task, folder).run
        if found.passed != stated.passed:
            said = f"the {name} {stated.outcome} in the bundle, but {found.outcome} here"
            if stated.exit_code is None:
                return "not-replayed", f"{said}, on what may be a faster machine"
            return "disagreed", said
        if found.passed and _counts(found) != _counts(stated):
            return "disagreed", f"the {name} has {_counts(stated)} in the bundle, but {_counts(found)} here"
    return "agreed", f"the reference {sealed.reference.outcome}, and the stub {sealed.stub.outcome}"
