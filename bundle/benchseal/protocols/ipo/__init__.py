"""Triples from running programs, tasks from triples, and a model's answers to a sample of them."""

from typing import cast

from benchseal.format.evidence import Protocol
from benchseal.protocols.ipo.consistency import check
from benchseal.protocols.ipo.older import released
from benchseal.protocols.ipo.records import PROGRAM_UNIT, IpoResult, IpoSpec, IpoSummary
from benchseal.protocols.ipo.rows import derive
from benchseal.protocols.ipo.summary import summarise
from benchseal.protocols.shared.model import ModelNote

PROTOCOL: Protocol[IpoSpec, IpoResult, ModelNote, IpoSummary] = Protocol(
    name="ipo-v3",
    runner="ipo",
    spec=IpoSpec,
    result=cast("type[IpoResult]", IpoResult),
    note=ModelNote,
    summary=IpoSummary,
    check=check,
    summarise=summarise,
    derive=derive,
    best_claim="real-data",
    replayed_units=lambda evidence: (unit for unit in evidence.units if not unit.startswith(PROGRAM_UNIT)),
    replayed_with=lambda unit: unit.removeprefix(PROGRAM_UNIT),
)
PROTOCOLS = (*released(PROTOCOL), PROTOCOL)
