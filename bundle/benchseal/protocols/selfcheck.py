"""Each task's reference must pass its tests; its untouched stub is the negative control.

`selfcheck-v2` adds the sandbox `landlock`, and marks tests that passed their disk quota. Every record of
`selfcheck-v1` is valid under it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from benchseal.format.claims import Deviation, Summary
from benchseal.format.evidence import Evidence, Protocol, conclude
from benchseal.format.records import Count, Problem, Record
from benchseal.protocols.shared.corpus import CorpusRecord, corpus_contradictions, language_of
from benchseal.protocols.shared.testbed import (
    SandboxRecord,
    TestRun,
    Toolchain,
    sandbox_deviations,
    thread_deviations,
    toolchain_deviations,
)


class SelfcheckSpec(Record, frozen=True):
    corpus: CorpusRecord
    sandbox: SandboxRecord
    toolchains: tuple[Toolchain, ...]
    """One for each language in use, in the order of their names."""
    linter: str | None
    """The version of Aider whose linter was audited; None without the audit."""


class Lint(Record, frozen=True):
    """What Aider's linter says of one reference file. A header is read twice."""

    file: str
    header_as: Literal["c", "cpp"] | None
    flagged: bool


class TaskCheck(Record, frozen=True):
    """Its attachments are `reference.log`, `stub.log` and, if a file was flagged, `lint.log`."""

    reference: TestRun
    stub: TestRun
    lint: tuple[Lint, ...]
    first_try: TestRun | None = None
    """With `first-try.log`: the reference failed beside other tasks, and `reference` is its try alone."""


class LanguageResult(Record, frozen=True):
    language: str
    tasks: Count
    reference_passed: Count
    tests_ran: Count
    reference_ms: Count


class LintAudit(Record, frozen=True):
    """Each file is named `language/task/path`."""

    files: Count
    headers: Count
    headers_flagged_as_c: tuple[str, ...]
    headers_flagged_as_cpp: tuple[str, ...]
    others_flagged: tuple[str, ...]


class SelfcheckSummary(Summary, frozen=True):
    tasks: Count = 0
    reference_passed: Count = 0
    reference_failed: tuple[str, ...] = ()
    stub_passed: tuple[str, ...] = ()
    no_tests: tuple[str, ...] = ()
    """The tasks whose reference passed although no test ran."""
    skipped_tests: tuple[tuple[str, Count], ...] = ()
    """Each task whose reference skipped tests, with their number."""
    languages: tuple[LanguageResult, ...] = ()
    lint: LintAudit | None = None


SelfcheckEvidence = Evidence[SelfcheckSpec, TaskCheck, None]


def check(evidence: SelfcheckEvidence) -> Iterator[Problem]:
    spec = evidence.plan.spec
    yield from map(evidence.contradiction, corpus_contradictions(spec.corpus))
    if evidence.plan.units != tuple(spec.corpus.tasks):
        yield evidence.contradiction("does not list each selected task once")
    if [toolchain.language for toolchain in spec.toolchains] != spec.corpus.languages:
        yield evidence.contradiction("does not name one toolchain for each language in use")
    for entry in evidence.units.values():
        result = entry.result
        # Each of the three times is rounded on its own.
        if result.reference.duration_ms + result.stub.duration_ms > entry.duration_ms + 2:
            yield evidence.contradiction("its tests took longer than the whole task", entry)
        if result.first_try and result.first_try.passed:
            yield evidence.contradiction("has a second try after a first that passed", entry)
        if spec.linter and not result.lint:
            yield evidence.contradiction("lacks the lint audit that the plan announces", entry)


def _language(language: str, tasks: int, references: list[TestRun]) -> LanguageResult:
    return LanguageResult(
        language,
        tasks,
        reference_passed=sum(run.passed for run in references),
        tests_ran=sum(run.tests.ran for run in references),
        reference_ms=sum(run.duration_ms for run in references),
    )


def _lint_audit(results: dict[str, TaskCheck]) -> LintAudit:
    read = [(f"{task}/{lint.file}", lint) for task, result in results.items() for lint in result.lint]

    def flagged(header_as: str | None) -> tuple[str, ...]:
        return tuple(name for name, lint in read if lint.flagged and lint.header_as == header_as)

    headers = {name for name, lint in read if lint.header_as}
    return LintAudit(len(dict(read)), len(headers), flagged("c"), flagged("cpp"), flagged(None))


def summarise(evidence: SelfcheckEvidence) -> SelfcheckSummary:
    spec = evidence.plan.spec
    results = {task: entry.result for task, entry in evidence.units.items()}
    references = {task: result.reference for task, result in results.items()}
    failed = tuple(task for task, run in references.items() if not run.passed)
    deviations = (
        *sandbox_deviations(spec.sandbox),
        *thread_deviations(spec.corpus.tasks),
        *toolchain_deviations(spec.toolchains),
        *(
            Deviation("second-try", "noted", "1", "2", subject=task)
            for task, result in results.items()
            if result.first_try and result.reference.passed
        ),
    )
    return SelfcheckSummary(
        **conclude(evidence, spec.corpus.scope, failed=bool(failed), deviations=deviations),
        tasks=len(evidence.plan.units),
        reference_passed=len(references) - len(failed),
        reference_failed=failed,
        stub_passed=tuple(task for task, result in results.items() if result.stub.passed),
        no_tests=tuple(task for task, run in references.items() if run.passed and not run.tests.ran),
        skipped_tests=tuple(
            (task, len(run.tests.skipped)) for task, run in references.items() if run.tests.skipped
        ),
        languages=tuple(
            _language(
                language,
                sum(language_of(task) == language for task in evidence.plan.units),
                [run for task, run in references.items() if language_of(task) == language],
            )
            for language in spec.corpus.languages
        ),
        lint=_lint_audit(results) if spec.linter else None,
    )


PROTOCOL = Protocol(
    "selfcheck-v2",
    "selfcheck",
    SelfcheckSpec,
    TaskCheck,
    None,
    SelfcheckSummary,
    check,
    summarise,
    best_claim="real-data",
    replayed_units=lambda evidence: evidence.units,
)
PROTOCOLS = (replace(PROTOCOL, name="selfcheck-v1"), PROTOCOL)
