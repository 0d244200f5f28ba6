"""Aider's Polyglot suite under a fixed protocol, scored by exit codes and by an audit."""

from benchseal.format.evidence import Protocol
from benchseal.protocols.polyglot.consistency import check
from benchseal.protocols.polyglot.older import released
from benchseal.protocols.polyglot.records import PREFLIGHT, PolyglotNote, PolyglotSpec, TaskRun
from benchseal.protocols.polyglot.summary import PolyglotSummary, summarise

PROTOCOL = Protocol(
    "polyglot-v3",
    "polyglot",
    PolyglotSpec,
    TaskRun,
    PolyglotNote,
    PolyglotSummary,
    check,
    summarise,
    rests_on=("selfcheck",),
    best_claim="local-benchmark",
    replayed_units=lambda evidence: (unit for unit in evidence.units if not unit.startswith(PREFLIGHT)),
)
PROTOCOLS = (*released(PROTOCOL), PROTOCOL)
