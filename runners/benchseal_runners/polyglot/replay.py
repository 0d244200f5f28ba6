"""Test each sealed attempt again, against the corpus's own tests, and check the conversation behind it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from msgspec.structs import replace

from benchseal.errors import CannotProceed, MachineFault
from benchseal.format.records import sha256
from benchseal.format.replay import ReplayVerdict
from benchseal.format.text import counted
from benchseal.protocols.polyglot.audit import audit_findings, cause_of
from benchseal.protocols.polyglot.records import Audit, PolyglotEvidence, TaskFacts, TaskRun, task_of
from benchseal_runners.api import Replayed, Replayer, ReplayUnit
from benchseal_runners.engine.links import with_link
from benchseal_runners.engine.processors import across_processors
from benchseal_runners.exercism.aider.environment import AiderEnvironment
from benchseal_runners.exercism.corpus import Task, sealed_tasks
from benchseal_runners.exercism.languages import Tested, laid_out, prepare_languages, run_tests, toolchains
from benchseal_runners.host.provenance import this_machine
from benchseal_runners.polyglot.aider_process import AiderProcess
from benchseal_runners.polyglot.attempts import texts_of, write_edit
from benchseal_runners.polyglot.audit import audit, facts_of
from benchseal_runners.polyglot.conversation import Conversation, Retested
from benchseal_runners.polyglot.prompts import chosen_prompts, is_missing_dependency
from benchseal_runners.polyglot.settings import PolyglotSettings
from benchseal_runners.sandbox import Sandbox, open_sandbox
from benchseal_runners.sandbox.folder import is_relative_name
from benchseal_runners.selfcheck.runner import default_jobs
from benchseal_runners.settings import Settings


def replayer(evidence: PolyglotEvidence, settings: Settings) -> Replayer:
    chosen = settings.of(PolyglotSettings)

    @contextmanager
    def opened(units: tuple[str, ...]) -> Iterator[ReplayUnit]:
        tasks = sealed_tasks(evidence.plan.spec.corpus, map(task_of, units), chosen.corpus)
        with open_sandbox(settings.sandbox) as sandbox, ExitStack() as stack:
            prepare_languages(sandbox, tasks.values())
            yield _Replay(evidence, chosen, sandbox, tasks, stack).unit

    return Replayer(tuple(evidence.units), opened, default_jobs())


class _Replay:
    def __init__(
        self,
        evidence: PolyglotEvidence,
        chosen: PolyglotSettings,
        sandbox: Sandbox,
        tasks: Mapping[str, Task],
        stack: ExitStack,
    ) -> None:
        self._evidence, self._spec, self._sandbox, self._tasks = evidence, evidence.plan.spec, sandbox, tasks
        # The bundle's limit counts only up to the replayer's own, so that it cannot tie up their machine.
        self._seconds = min(self._spec.rules.test_seconds, chosen.test_seconds)
        self._aider: AiderProcess | CannotProceed
        try:
            self._prompts = _sealed_prompts(self._spec.prompts, chosen)
            self._aider = stack.enter_context(self._sealed_aider(chosen))
        except CannotProceed as error:
            self._aider = error

    def _sealed_aider(self, chosen: PolyglotSettings) -> AiderProcess:
        environment = AiderEnvironment(chosen.aider)
        environment.install()
        if environment.source_sha256() != self._spec.aider.source_sha256:
            raise CannotProceed("the run used another Aider; name the same one in polyglot.aider")
        return AiderProcess(self._sandbox, environment, self._spec.rules)

    def unit(self, unit: str) -> Replayed:
        sealed, task = self._evidence.units[unit].result, self._tasks.get(task_of(unit))
        if task is None:
            return "not-replayed", "polyglot.corpus does not hold this task with the sealed hash"
        facts = self._spec.tasks[task.id]
        if facts_of(task, facts.tests) != facts:
            return "disagreed", "the plan misstates the task's files or its reference"
        if not all(map(is_relative_name, sealed.files)):
            return "disagreed", "an attempt holds a file outside the task's folder"
        here, audited = self._test(task, sealed)
        verdict = self._unlike_outcome(sealed, here) or _by_audit(task, facts, sealed, here, audited)
        verdict = across_processors(self._evidence, unit, verdict)
        return with_link(verdict, "conversation", partial(self._check_conversation, unit, task, here))

    def _test(
        self, task: Task, sealed: TaskRun, attempts: int | None = None
    ) -> tuple[list[Retested], Audit | None]:
        """Test a task's first attempts, or all of them, in one folder as the run did."""
        here = []
        with laid_out(self._sandbox, task) as folder:
            for attempt in sealed.attempts[:attempts]:
                write_edit(folder, attempt.edit.files)
                tested = run_tests(self._sandbox, task, folder, timeout=self._seconds)
                files = {path: folder.read(path) for path in (*task.visible, *sealed.files)}
                here.append(Retested(tested, texts_of(files)))
            return here, audit(task, folder) if sealed.passed and tested.run.passed else None

    def _unlike_outcome(self, sealed: TaskRun, here: Sequence[Retested]) -> tuple[ReplayVerdict, str] | None:
        for number, (attempt, again) in enumerate(zip(sealed.attempts, here, strict=True), 1):
            run = again.tested.run
            if run.passed == attempt.test.passed:
                continue
            said = f"attempt {number} {attempt.test.outcome} in the bundle, but {run.outcome} here"
            if again.tested.was_denied:
                return "not-replayed", f"{said}, where Landlock denied it something; use another sandbox"
            if attempt.denied and self._sandbox.record.backend != "landlock":
                return "not-replayed", f"{said}, where Landlock is not in its way"
            if attempt.test.exit_code is None:
                return "not-replayed", f"{said}, on what may be a faster machine"
            if run.exit_code is None and self._seconds < self._spec.rules.test_seconds:
                return "not-replayed", f"{said}; raise polyglot.test_seconds"
            return "disagreed", said
        return None

    def _check_conversation(self, unit: str, task: Task, here: Sequence[Retested]) -> str:
        if isinstance(self._aider, CannotProceed):
            raise self._aider
        entry = self._evidence.units[unit]
        conversation = Conversation(self._evidence, entry, task, self._prompts, self._sandbox.record.backend)

        def test_again(number: int) -> Tested:
            return self._test(task, entry.result, number)[0][-1].tested

        # What one check cannot judge must not hide what another finds.
        unjudged = []
        for number, again in enumerate(here[:-1], 1):
            try:
                conversation.check_log(
                    number, again.tested, partial(test_again, number), self._unlike_tools(unit, task)
                )
            except CannotProceed as error:
                unjudged.append(error)
        with self._aider.chat(task.name) as chat:
            requests = conversation.check_requests(chat, here)
        if unjudged:
            raise max(unjudged, key=lambda error: isinstance(error, MachineFault))
        logs = (
            f", and the tests print the {counted(len(here) - 1, 'log')} that the model read"
            if here[1:]
            else ""
        )
        return f"Aider sends the same {counted(requests, 'request')} and writes the same files{logs}"

    def _unlike_tools(self, unit: str, task: Task) -> str | None:
        """Name what makes the tests print other words here than where they ran, if anything does."""
        machine = self._evidence.processes[self._evidence.units[unit].process].machine
        if machine.architecture != this_machine().architecture:
            return "the processor's architecture"
        [ours] = toolchains([task.language])
        if not any(theirs.versions == ours.versions for theirs in self._spec.toolchains):
            return f"the {task.language} toolchain"
        if self._spec.sandbox.image_sha256 is None or self._sandbox.record.image_sha256 is None:
            return "the system under the tests"
        return None


def _sealed_prompts(hashes: Mapping[str, str], chosen: PolyglotSettings) -> dict[str, str]:
    prompts = chosen_prompts(chosen)
    for name, text in prompts.items():
        if sha256(text.encode()) != hashes.get(name):
            raise CannotProceed(f"the run used another prompt; set polyglot.{name} to the same text")
    return prompts


def _by_audit(
    task: Task, facts: TaskFacts, sealed: TaskRun, here: Sequence[Retested], audited: Audit | None
) -> tuple[ReplayVerdict, str]:
    attempts = tuple(
        replace(
            attempt,
            test=again.tested.run,
            missing_dependency=is_missing_dependency(task, again.tested),
            denied=again.tested.was_denied,
        )
        for attempt, again in zip(sealed.attempts, here, strict=True)
    )
    again = TaskRun(attempts, sealed.out_of_time, audited)
    if not sealed.passed:
        return "agreed", f"failed at attempt {len(attempts)}: {cause_of(again)}"
    stated, found = (list(audit_findings(task.id, facts, run)) for run in (sealed, again))
    if found and not stated:
        return "disagreed", f"passed the audit in the bundle, but here {found[0]}"
    if stated and not found:
        return "disagreed", f"passed the audit here, but in the bundle {stated[0]}"
    return "agreed", f"passed at attempt {len(attempts)}, and {'failed' if found else 'passed'} the audit"
