"""How the released versions differ from today's. A resume renames them, since their records stay valid.

`polyglot-v2` stores audit findings as sentences, may count a rate limit or a gateway's error as a refusal,
and reports nothing that the server did of its own accord. `polyglot-v1` also splits off no thinking, knows
no refusals, and counts probes and failed tries into a task's `use`.
"""

import dataclasses
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from benchseal.format.evidence import Protocol
from benchseal.format.records import Problem
from benchseal.protocols.polyglot.consistency import contradictions
from benchseal.protocols.polyglot.deviations import setup_deviations
from benchseal.protocols.polyglot.records import PolyglotEvidence, PolyglotNote, PolyglotSpec, TaskRun
from benchseal.protocols.polyglot.summary import PolyglotSummary, TaskResult, summarise, summary_with
from benchseal.protocols.shared.model_use import model_use, task_use
from benchseal.protocols.shared.older import as_claimed, later_than_format_1, later_than_format_2

PolyglotProtocol = Protocol[PolyglotSpec, TaskRun, PolyglotNote, PolyglotSummary]

V1, V2 = "polyglot-v1", "polyglot-v2"


def released(newest: PolyglotProtocol) -> list[PolyglotProtocol]:
    return [
        dataclasses.replace(newest, name=name, check=_check, summarise=_summarise, upgrade=_upgrade)
        for name in (V1, V2)
    ]


def _check(evidence: PolyglotEvidence) -> Iterator[Problem]:
    units = list(evidence.units.values())
    if evidence.plan.protocol == V1:
        yield from later_than_format_1(evidence, units)
    yield from later_than_format_2(evidence, units)
    for entry in units:
        if any(attempt.denied for attempt in entry.result.attempts):
            yield evidence.contradiction(
                "blames the sandbox, which this version of the protocol cannot", entry
            )
    yield from contradictions(evidence)


def _summarise(evidence: PolyglotEvidence) -> PolyglotSummary:
    deviations = list(setup_deviations(evidence))
    if evidence.plan.protocol == V1:
        here = [deviation for deviation in deviations if deviation.code != "selfcheck-elsewhere"]
        summary = summary_with(evidence, here, model_use)
    else:
        summary = summary_with(evidence, deviations, task_use)
    return replace(summary, results=_worded(summary.results), preflight=_worded(summary.preflight))


def _worded(results: Sequence[TaskResult]) -> tuple[TaskResult, ...]:
    return tuple(replace(result, findings=tuple(map(str, result.findings))) for result in results)


def _upgrade(evidence: PolyglotEvidence, signed: PolyglotSummary) -> tuple[PolyglotEvidence, PolyglotSummary]:
    return evidence, as_claimed(summarise(evidence), signed)
