"""`rlvr-v1`: a model is trained on IPO tasks in rounds, beside a control arm that gets shuffled rewards."""

from typing import cast

from benchseal.format.evidence import Protocol
from benchseal.protocols.rlvr.consistency import check
from benchseal.protocols.rlvr.records import RlvrResult, RlvrSpec, RlvrSummary, evaluations
from benchseal.protocols.rlvr.summary import summarise

PROTOCOL: Protocol[RlvrSpec, RlvrResult, None, RlvrSummary] = Protocol(
    name="rlvr-v1",
    runner="rlvr",
    spec=RlvrSpec,
    result=cast("type[RlvrResult]", RlvrResult),
    note=None,
    summary=RlvrSummary,
    check=check,
    summarise=summarise,
    rests_on=("ipo",),
    answered_in_process=evaluations,
    best_claim="real-data",
    replayed_units=evaluations,
)
PROTOCOLS = (PROTOCOL,)
