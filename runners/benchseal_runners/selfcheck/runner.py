"""For each task: the reference's tests, the untouched stub's tests, and the lint audit."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from benchseal.format.evidence import Evidence
from benchseal.format.run_folder import Plan, RunnerName
from benchseal.format.text import counted
from benchseal.protocols.selfcheck import PROTOCOL, SelfcheckEvidence, SelfcheckSpec, TaskCheck
from benchseal.protocols.shared.corpus import language_of
from benchseal.protocols.shared.testbed import TIMEOUT_SECONDS
from benchseal.verifier.summaries import RunnerOutcome
from benchseal_runners.api import (
    Attachments,
    Check,
    DoUnit,
    Download,
    Outline,
    Planned,
    Runner,
    Stage,
    StageContext,
    UnitReport,
)
from benchseal_runners.exercism.aider.environment import AiderEnvironment
from benchseal_runners.exercism.choices import exercism_choices
from benchseal_runners.exercism.corpus import (
    Corpus,
    Task,
    corpus_downloads,
    known_ids,
    load_corpus,
    select_ids,
)
from benchseal_runners.exercism.languages import (
    Tested,
    check_task,
    laid_out,
    language_downloads,
    language_named,
    prepare_languages,
    reference_files,
    run_tests,
    toolchains,
)
from benchseal_runners.host.platforms import supported_platform
from benchseal_runners.host.provenance import this_machine
from benchseal_runners.host.solo_retry import SoloRetry
from benchseal_runners.sandbox import (
    Sandbox,
    open_sandbox,
    sandbox_checks,
    sandbox_downloads,
    sandbox_environments,
    sandbox_record,
)
from benchseal_runners.selfcheck import earlier as kept
from benchseal_runners.selfcheck.lint import Linted, audit
from benchseal_runners.selfcheck.settings import SelfcheckSettings

_MIB_A_JOB = 1500


def default_jobs() -> int:
    machine = this_machine()
    return max(1, min(machine.cores, machine.memory_mib // _MIB_A_JOB))


def longest_first(tasks: Iterable[str], known_ms: Mapping[str, int]) -> tuple[str, ...]:
    def expected(task: str) -> int:
        return known_ms.get(task) or 1000 * language_named(language_of(task)).seconds

    return tuple(sorted(tasks, key=expected, reverse=True))


class SelfcheckRunner(Runner):
    name = "selfcheck"
    protocol = PROTOCOL.name

    @cached_property
    def corpus(self) -> Corpus:
        return load_corpus(exercism_choices(self.settings).corpus)

    @cached_property
    def tasks(self) -> dict[str, Task]:
        tasks = self.corpus.select(
            self.settings.of(SelfcheckSettings).languages, self.settings.of(SelfcheckSettings).tasks
        )
        for task in tasks.values():
            check_task(task)
        return tasks

    @cached_property
    def aider(self) -> AiderEnvironment | None:
        return (
            AiderEnvironment(exercism_choices(self.settings).aider)
            if self.settings.of(SelfcheckSettings).lint
            else None
        )

    @cached_property
    def _selected(self) -> list[str] | None:
        """Without fetching anything: None for a git URL that has not been read yet."""
        ids = known_ids(exercism_choices(self.settings).corpus)
        chosen = self.settings.of(SelfcheckSettings)
        return None if ids is None else select_ids(ids, chosen.languages, chosen.tasks)

    def checks(self) -> Iterable[Check]:
        yield Check("processor", supported_platform)
        yield from sandbox_checks(self.settings.sandbox)
        yield Check("self-check's tasks", self._check_corpus)

    def _check_corpus(self) -> str:
        if corpus_downloads(exercism_choices(self.settings).corpus):
            return f"{len(self._selected)}, to be fetched" if self._selected else "to be fetched"
        return f"{len(self.tasks)}, from {self.corpus.record(self.corpus.hashes)}"

    def downloads(self) -> Iterable[Download]:
        yield from corpus_downloads(exercism_choices(self.settings).corpus)
        yield from sandbox_downloads(self.settings.sandbox)
        yield from language_downloads(map(language_of, self._selected or ()))
        yield from self.aider.downloads() if self.aider else ()

    def prepare(self) -> None:
        tasks = self.tasks.values()
        with open_sandbox(self.settings.sandbox) as sandbox:
            prepare_languages(sandbox, tasks)
        if self.aider:
            self.aider.install()

    def outline(self) -> Outline:
        if self._selected is None:
            return Outline("the reference and the stub of each task; the corpus has yet to be fetched")
        rows = tuple(
            {"language": name, "tasks": count, "tools": _versions(name)}
            for name, count in Counter(map(language_of, self._selected)).items()
        )
        return Outline(f"{counted(len(self._selected), 'task')}: the reference and the stub of each", rows)

    def plan(self, earlier: Mapping[RunnerName, RunnerOutcome]) -> Planned:
        corpus = self.corpus.record(self.tasks)
        spec = SelfcheckSpec(
            corpus,
            sandbox_record(self.settings.sandbox),
            toolchains(corpus.languages),
            linter=self.aider.packages()["aider-chat"] if self.aider else None,
        )
        order = longest_first(corpus.tasks, kept.known_milliseconds())
        stage = Stage("tasks", order, self.settings.jobs or default_jobs(), portable=True)
        planned = Planned(spec, tuple(corpus.tasks), (stage,), inputs={"corpus": corpus.sha256})
        languages = [language_named(name).environment for name in corpus.languages]
        linter = [self.aider.python] if self.aider else []
        return planned.with_locks([*sandbox_environments(self.settings.sandbox), *languages, *linter])

    def carry(self, plan: Plan[SelfcheckSpec]) -> SelfcheckEvidence | None:
        if shared := kept.covering_in(self.siblings, plan.spec):
            return shared
        return None if self.settings.of(SelfcheckSettings).fresh else kept.covering(plan.spec)

    @contextmanager
    def open(self, ctx: StageContext) -> Iterator[DoUnit]:
        with open_sandbox(self.settings.sandbox) as sandbox:
            tasks = [self.tasks[task] for task in ctx.stage.units]
            linted = audit(sandbox, self.aider, tasks) if self.aider else {}
            yield partial(self._check, sandbox, SoloRetry(ctx.stage.jobs), linted)

    def _check(
        self,
        sandbox: Sandbox,
        retry: SoloRetry,
        linted: Mapping[str, list[Linted]],
        unit: str,
        attachments: Attachments,
    ) -> TaskCheck:
        task = self.tasks[unit]

        def test(files: Mapping[str, bytes]) -> Tested:
            with laid_out(sandbox, task, files) as folder:
                return run_tests(sandbox, task, folder)

        *crowded, reference = retry.tries(partial(test, reference_files(task)), lambda it: not it.run.passed)
        with retry.together():
            stub = test({})
        attachments["reference.log"], attachments["stub.log"] = reference.log, stub.log
        if crowded:
            attachments["first-try.log"] = crowded[0].log
        found = linted.get(unit, [])
        if reports := [_titled(item) for item in found if item.lint.flagged]:
            attachments["lint.log"] = "\n".join(reports)
        return TaskCheck(
            reference.run, stub.run, tuple(item.lint for item in found), crowded[0].run if crowded else None
        )

    def report(self, plan: Plan[SelfcheckSpec], unit: str, result: TaskCheck) -> UnitReport:
        if result.reference.passed:
            return UnitReport("passed", True)
        return UnitReport(f"failed: the reference {result.reference.outcome}", False)

    def finished(self, run: Path, outcome: RunnerOutcome) -> None:
        assert outcome.evidence
        kept.remember(run, outcome.evidence)

    def failures(self, evidence: Evidence[Any, TaskCheck, Any]) -> Iterable[str]:
        for task, entry in evidence.units.items():
            if (code := entry.result.reference.exit_code) != 0:
                how = f"took more than {TIMEOUT_SECONDS} s" if code is None else f"failed with exit {code}"
                yield f"{task}: the reference {how}; see {evidence.attachment_path(entry, 'reference.log')}"


def _versions(language: str) -> str:
    return ", ".join(map(" ".join, language_named(language).toolchain.versions.items()))


def _titled(item: Linted) -> str:
    way = f", read as {item.lint.header_as}" if item.lint.header_as else ""
    return f"== {item.lint.file}{way}\n{item.report}"
