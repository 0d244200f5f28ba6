"""Find contradictions in a Polyglot run's records."""

from collections.abc import Iterator
from typing import Any

from benchseal.format.records import Problem
from benchseal.format.run_folder import Entry
from benchseal.protocols.polyglot.records import PURPOSES, Attempt, PolyglotEvidence, Rules, TaskRun, unit_ids
from benchseal.protocols.shared.corpus import corpus_contradictions
from benchseal.protocols.shared.endpoint import scored_faults
from benchseal.protocols.shared.model import FINAL, Exchange, Ready, exchanges_in
from benchseal.protocols.shared.model_checks import exchange_contradictions
from benchseal.protocols.shared.overlaps import ROUNDING_MS, overlaps


def check(evidence: PolyglotEvidence) -> Iterator[Problem]:
    yield from contradictions(evidence)
    yield from scored_faults(evidence, list(evidence.units.values()))


def contradictions(evidence: PolyglotEvidence) -> Iterator[Problem]:
    """Find those that hold in every version."""
    yield from map(evidence.contradiction, _plan(evidence))
    for entry in evidence.units.values():
        for message in (
            *_attempts(evidence.plan.spec.rules, entry),
            *_times(entry),
            *_denials(evidence, entry),
        ):
            yield evidence.contradiction(message, entry)
    for record in _entries(evidence):
        for message in exchange_contradictions(exchanges_in(record)):
            yield evidence.contradiction(message, record)
    warmed_up = {note.process for note in evidence.notes if isinstance(note.result, Ready)}
    if cold := next((entry for entry in evidence.units.values() if entry.process not in warmed_up), None):
        yield evidence.contradiction("was done by a process that recorded no warm-up", cold)
    yield from overlaps(evidence, evidence.units.values())


def _plan(evidence: PolyglotEvidence) -> Iterator[str]:
    spec = evidence.plan.spec
    yield from corpus_contradictions(spec.corpus)
    tasks = sorted(spec.corpus.tasks)
    if sorted(spec.order) != tasks or sorted(spec.tasks) != tasks or evidence.plan.units != unit_ids(spec):
        yield "does not list each selected task once"
    if not set(spec.preflight) <= set(tasks):
        yield "has a task in its preflight that is not selected"
    if [toolchain.language for toolchain in spec.toolchains] != spec.corpus.languages:
        yield "does not name one toolchain for each language in use"
    if selfcheck := evidence.earlier.get("selfcheck"):
        for task, facts in spec.tasks.items():
            if task in selfcheck.units and selfcheck.units[task].result.reference.tests.passed != facts.tests:
                yield f"asks other tests of {task} than its reference passed in the self-check"


def _attempts(rules: Rules, entry: Entry[TaskRun]) -> Iterator[str]:
    run = entry.result
    if len(run.attempts) > rules.attempts or any(attempt.test.passed for attempt in run.attempts[:-1]):
        yield "has more attempts than the rules allow, or one after a pass"
    if len(run.attempts) < rules.attempts and not (run.passed or run.out_of_time):
        yield "was abandoned with attempts and time left"
    if run.out_of_time and entry.duration_ms + ROUNDING_MS < 1000 * rules.task_seconds:
        yield "ran out of time before its limit"
    if run.passed != (run.audit is not None):
        yield "has an audit without a pass, or a pass without an audit"
    for number, attempt in enumerate(run.attempts, 1):
        yield from (f"attempt {number} {message}" for message in _requests(attempt, run.out_of_time))


def _denials(evidence: PolyglotEvidence, entry: Entry[TaskRun]) -> Iterator[str]:
    is_landlock = evidence.plan.spec.sandbox.backend == "landlock"
    if any(attempt.denied and (attempt.test.passed or not is_landlock) for attempt in entry.result.attempts):
        yield "blames Landlock for tests that did not fail under it"


def _requests(attempt: Attempt, out_of_time: bool) -> Iterator[str]:
    asked = [exchange for exchange in attempt.exchanges if exchange.purpose != "probe"]
    if any(exchange.purpose not in PURPOSES for exchange in asked):
        yield "has a request with an unknown purpose"
    if attempt.edit.files and not any(exchange.outcome == "reply" for exchange in asked):
        yield "changes files without a reply"
    if not (asked or attempt.edit.over_limit or attempt.edit.crash or out_of_time):
        yield "was scored without a request"
    if asked and asked[-1].outcome not in FINAL:
        yield "was scored after an endpoint error"


def _times(entry: Entry[TaskRun]) -> Iterator[str]:
    run = entry.result
    parts = sum(attempt.edit_ms for attempt in run.attempts) + run.test_ms + run.audit_ms
    if parts > entry.duration_ms + ROUNDING_MS * len(run.attempts):
        yield "its edits, tests and audit took longer than the whole task"
    for number, attempt in enumerate(run.attempts, 1):
        if max(attempt.lost_ms, sum(item.duration_ms for item in attempt.exchanges)) > attempt.edit_ms:
            yield f"the requests of attempt {number} took longer than its edit"
    end = entry.started + entry.duration_ms + ROUNDING_MS
    if any(item.started < entry.started or _end(item) > end for item in run.exchanges):
        yield "has a request outside the time in which the task ran"


def _end(exchange: Exchange) -> int:
    return exchange.started + exchange.duration_ms


def _entries(evidence: PolyglotEvidence) -> list[Entry[Any]]:
    return [*evidence.units.values(), *evidence.notes]
