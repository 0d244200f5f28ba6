"""How the released versions differ from today's. A resume renames them, and asks their timeouts again.

`ipo-v2` grades a timeout as malformed, may count a rate limit or a gateway's error as a refusal, and records
neither the request limit nor a temperature. `ipo-v1` also splits off no thinking, knows no refusals and no
split, and lets requests overlap.
"""

import dataclasses
from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from benchseal.format.evidence import Protocol
from benchseal.format.records import Problem
from benchseal.protocols.ipo.consistency import contradictions
from benchseal.protocols.ipo.records import Answer, IpoEvidence, IpoResult, IpoSpec, IpoSummary, asking_units
from benchseal.protocols.ipo.summary import setup_deviations, summarise, summary_with
from benchseal.protocols.shared.model import ModelNote, refusal_in, unanswered_in
from benchseal.protocols.shared.older import as_claimed, later_than_format_1, later_than_format_2
from benchseal.protocols.shared.overlaps import overlaps

IpoProtocol = Protocol[IpoSpec, IpoResult, ModelNote, IpoSummary]

V1, V2 = "ipo-v1", "ipo-v2"


def released(newest: IpoProtocol) -> list[IpoProtocol]:
    return [
        dataclasses.replace(newest, name=name, check=_check, summarise=_summarise, upgrade=_upgrade)
        for name in (V1, V2)
    ]


def _check(evidence: IpoEvidence) -> Iterator[Problem]:
    units = asking_units(evidence)
    if evidence.plan.protocol == V1:
        yield from later_than_format_1(evidence, units)
        if evidence.plan.spec.split:
            yield evidence.contradiction("has ipo.split, which version 1 of the protocol lacks")
    yield from later_than_format_2(evidence, units)
    yield from contradictions(evidence, refusal_in)
    if evidence.plan.protocol == V2:
        yield from overlaps(evidence, units)


def _summarise(evidence: IpoEvidence) -> IpoSummary:
    summary = replace(summary_with(evidence, setup_deviations(evidence)), timeouts=UNSET)
    return replace(summary, use=UNSET, refusals=UNSET) if evidence.plan.protocol == V1 else summary


def _upgrade(evidence: IpoEvidence, signed: IpoSummary) -> tuple[IpoEvidence, IpoSummary]:
    units = dict(evidence.units)
    for unit, entry in evidence.units.items():
        answer = entry.result
        if isinstance(answer, Answer) and answer.grade == "malformed":
            grade = unanswered_in(answer.exchanges) or answer.grade
            units[unit] = replace(entry, result=replace(answer, grade=grade))
    upgraded = dataclasses.replace(evidence, units=units)
    return upgraded, as_claimed(summarise(upgraded), signed)
