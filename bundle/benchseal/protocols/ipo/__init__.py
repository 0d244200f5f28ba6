"""`ipo-v1`: triples from running programs, tasks from triples, and a model's answers to a sample of them."""

from typing import cast

from benchseal.evidence import Protocol
from benchseal.protocols.ipo.consistency import check
from benchseal.protocols.ipo.records import IpoResult, IpoSpec, IpoSummary
from benchseal.protocols.ipo.rows import derive
from benchseal.protocols.ipo.summary import describe, summarise
from benchseal.protocols.model import ModelNote

PROTOCOL: Protocol[IpoSpec, IpoResult, ModelNote, IpoSummary] = Protocol(
    name="ipo-v1",
    runner="ipo",
    spec=IpoSpec,
    result=cast("type[IpoResult]", IpoResult),
    note=ModelNote,
    summary=IpoSummary,
    check=check,
    summarise=summarise,
    describe=describe,
    derive=derive,
)
