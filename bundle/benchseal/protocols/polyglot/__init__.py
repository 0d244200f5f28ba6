"""Aider's Polyglot suite under a fixed protocol, scored by exit codes and by an audit.

`polyglot-v2` splits thinking off each reply, has the outcomes of refused requests, and leaves probes out of a
task's figures. Every record of `polyglot-v1` is valid under it.
"""

from dataclasses import replace

from benchseal.format.evidence import Protocol
from benchseal.protocols.polyglot.consistency import check
from benchseal.protocols.polyglot.records import PolyglotNote, PolyglotSpec, TaskRun
from benchseal.protocols.polyglot.summary import PolyglotSummary, summarise
from benchseal.protocols.polyglot.wording import describe

PROTOCOL = Protocol(
    "polyglot-v2",
    "polyglot",
    PolyglotSpec,
    TaskRun,
    PolyglotNote,
    PolyglotSummary,
    check,
    summarise,
    describe,
    rests_on=("selfcheck",),
)
PROTOCOLS = (replace(PROTOCOL, name="polyglot-v1"), PROTOCOL)
"""The functions read the version from the plan."""
