"""From a Polyglot run's records to its two scores, its times and its failures."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import get_args

import msgspec

from benchseal.format.claims import Deviation, Summary
from benchseal.format.evidence import conclude
from benchseal.format.records import Count, Record
from benchseal.format.run_folder import Entry
from benchseal.protocols.polyglot.audit import AuditFinding, Cause, audit_findings, cause_of, is_reference
from benchseal.protocols.polyglot.deviations import deviations, earned
from benchseal.protocols.polyglot.records import (
    PREFLIGHT,
    PURPOSES,
    Installed,
    PolyglotEvidence,
    PolyglotSpec,
    TaskRun,
    task_of,
)
from benchseal.protocols.shared.corpus import language_of
from benchseal.protocols.shared.endpoint import truncated_units
from benchseal.protocols.shared.model import (
    REFUSALS,
    Exchange,
    ModelIdentity,
    Ready,
    exchanges_in,
    mostly_refused,
)
from benchseal.protocols.shared.model_use import ModelUse, api_ms, model_use, task_use

CountUse = Callable[[ModelIdentity, Iterable[Exchange]], ModelUse]


class TaskResult(Record, frozen=True):
    task: str
    first_pass: bool
    final_pass: bool
    audited_pass: bool
    attempts: Count
    cause: Cause | None
    """None for a pass."""
    findings: tuple[AuditFinding | str, ...]
    """Why a pass failed the audit. Only a released version's signed summary has sentences."""
    identical: bool
    """To the reference."""
    duration_ms: Count
    """Without the audit, and without the time that was lost to the endpoint's faults."""
    test_ms: Count
    use: ModelUse


class LanguageResult(Record, frozen=True):
    language: str
    tasks: Count
    first_pass: Count
    final_pass: Count
    audited_pass: Count


class Times(Record, frozen=True):
    wall_ms: Count = 0
    """Of the scored tasks together, with all that the next four name."""
    api_ms: Count = 0
    test_ms: Count = 0
    audit_ms: Count = 0
    lost_ms: Count = 0
    """Failed requests, the pauses after them, and probes."""
    median_ms: Count = 0
    p95_ms: Count = 0
    """This and the median are the nearest ranks among the tasks' `duration_ms`."""
    install_ms: Count = 0
    """This and the rest are no part of `wall_ms`. It includes Aider's start."""
    load_ms: Count = 0
    warm_up_ms: Count = 0
    preflight_ms: Count = 0


class PolyglotSummary(Summary, frozen=True):
    tasks: Count = 0
    """All that were planned; `results` holds those that are done."""
    first_pass: Count = 0
    final_pass: Count = 0
    audited_pass: Count = 0
    identical: Count = 0
    untouched: tuple[str, ...] = ()
    """The tasks that passed although no reply changed a solution file."""
    failures: dict[Cause, tuple[str, ...]] = msgspec.field(default_factory=dict)
    timeouts: Count = 0
    test_timeouts: Count = 0
    languages: tuple[LanguageResult, ...] = ()
    times: Times = Times()
    requests: dict[str, Count] = msgspec.field(default_factory=dict)
    """Those of the scored tasks that the model answered, by purpose."""
    use: ModelUse = ModelUse()
    """By the scored tasks."""
    total_use: ModelUse = ModelUse()
    """With the warm-up, probes, the preflight and abandoned attempts."""
    results: tuple[TaskResult, ...] = ()
    preflight: tuple[TaskResult, ...] = ()


def _task_result(spec: PolyglotSpec, entry: Entry[TaskRun], count_use: CountUse) -> TaskResult:
    task, run = task_of(entry.id), entry.result
    findings = tuple(audit_findings(task, spec.tasks[task], run))
    return TaskResult(
        task=task,
        first_pass=run.attempts[0].test.passed,
        final_pass=run.passed,
        audited_pass=run.passed and not findings,
        attempts=len(run.attempts),
        cause=cause_of(run),
        findings=findings,
        identical=is_reference(spec.tasks[task], run),
        duration_ms=max(0, entry.duration_ms - run.audit_ms - run.lost_ms),
        test_ms=run.test_ms,
        use=count_use(spec.model, run.exchanges),
    )


def _language(language: str, spec: PolyglotSpec, results: Sequence[TaskResult]) -> LanguageResult:
    own = [result for result in results if language_of(result.task) == language]
    return LanguageResult(
        language,
        tasks=sum(language_of(task) == language for task in spec.order),
        first_pass=sum(result.first_pass for result in own),
        final_pass=sum(result.final_pass for result in own),
        audited_pass=sum(result.audited_pass for result in own),
    )


def _percentile(values: Sequence[int], percent: int) -> int:
    return sorted(values)[-(-len(values) * percent // 100) - 1] if values else 0


def _times(evidence: PolyglotEvidence, scored: Sequence[Entry[TaskRun]], durations: Sequence[int]) -> Times:
    runs, notes = [entry.result for entry in scored], [note.result for note in evidence.notes]
    wall_ms = sum(entry.duration_ms for entry in scored)
    return Times(
        wall_ms=wall_ms,
        api_ms=api_ms(exchange for run in runs for exchange in run.exchanges),
        test_ms=sum(run.test_ms for run in runs),
        audit_ms=sum(run.audit_ms for run in runs),
        lost_ms=sum(run.lost_ms for run in runs),
        median_ms=_percentile(durations, 50),
        p95_ms=_percentile(durations, 95),
        install_ms=sum(
            note.install_ms + note.aider_start_ms for note in notes if isinstance(note, Installed)
        ),
        load_ms=sum(note.load_ms for note in notes if isinstance(note, Ready)),
        warm_up_ms=sum(note.warm_up_ms for note in notes if isinstance(note, Ready)),
        preflight_ms=sum(entry.duration_ms for entry in evidence.units.values()) - wall_ms,
    )


def summarise(evidence: PolyglotEvidence) -> PolyglotSummary:
    return summary_with(evidence, tuple(deviations(evidence)), task_use)


def summary_with(
    evidence: PolyglotEvidence, departures: Sequence[Deviation], count_use: CountUse
) -> PolyglotSummary:
    spec = evidence.plan.spec
    scored = [evidence.units[task] for task in spec.order if task in evidence.units]
    results = tuple(_task_result(spec, entry, count_use) for entry in scored)
    exchanges = [exchange for entry in scored for exchange in entry.result.exchanges]
    purposes = Counter(exchange.purpose for exchange in exchanges if exchange.outcome == "reply")
    failures = {
        cause: tuple(item.task for item in results if item.cause == cause) for cause in get_args(Cause)
    }
    failed = mostly_refused(sum(result.cause in REFUSALS for result in results), len(spec.order))
    failed |= bool(truncated_units(evidence.units.values()))
    return PolyglotSummary(
        **conclude(
            evidence,
            earned(spec, (*departures, *evidence.plan.deviations)),
            failed=failed,
            deviations=departures,
        ),
        tasks=len(spec.order),
        first_pass=sum(result.first_pass for result in results),
        final_pass=sum(result.final_pass for result in results),
        audited_pass=sum(result.audited_pass for result in results),
        identical=sum(result.identical for result in results),
        untouched=tuple(
            entry.id
            for entry in scored
            if entry.result.passed and entry.result.files.keys().isdisjoint(spec.tasks[entry.id].solution)
        ),
        failures={cause: tasks for cause, tasks in failures.items() if tasks},
        timeouts=sum(entry.result.out_of_time for entry in scored),
        test_timeouts=sum(item.test.exit_code is None for entry in scored for item in entry.result.attempts),
        languages=tuple(_language(language, spec, results) for language in spec.corpus.languages),
        times=_times(evidence, scored, [result.duration_ms for result in results]),
        requests={purpose: purposes[purpose] for purpose in PURPOSES},
        use=count_use(spec.model, exchanges),
        total_use=model_use(spec.model, exchanges_in((evidence.units, evidence.notes))),
        results=results,
        preflight=tuple(
            _task_result(spec, entry, count_use)
            for unit, entry in evidence.units.items()
            if unit.startswith(PREFLIGHT)
        ),
    )
