"""Aider's Polyglot suite under a fixed protocol, scored by exit codes and by an audit.

`polyglot-v2` splits thinking off each reply, has the outcomes of refused requests, and leaves probes out of a
task's figures. Every record of `polyglot-v1` is valid under it.
"""

from dataclasses import replace

from benchseal.format.evidence import Protocol
from benchseal.protocols.polyglot.consistency import check
from benchseal.protocols.polyglot.records import PREFLIGHT, PolyglotNote, PolyglotSpec, TaskRun
from benchseal.protocols.polyglot.summary import PolyglotSummary, summarise

PROTOCOL = Protocol(
    "polyglot-v2",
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
PROTOCOLS = (replace(PROTOCOL, name="polyglot-v1"), PROTOCOL)
"""The functions read the version from the plan."""
