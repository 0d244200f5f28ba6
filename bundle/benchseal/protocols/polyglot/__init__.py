"""`polyglot-v1`: Aider's Polyglot suite under a fixed protocol, scored by exit codes and by an audit."""

from benchseal.evidence import Protocol
from benchseal.protocols.polyglot.consistency import check
from benchseal.protocols.polyglot.records import PolyglotNote, PolyglotSpec, TaskRun
from benchseal.protocols.polyglot.summary import PolyglotSummary, summarise
from benchseal.protocols.polyglot.wording import describe

PROTOCOL = Protocol(
    "polyglot-v1",
    "polyglot",
    PolyglotSpec,
    TaskRun,
    PolyglotNote,
    PolyglotSummary,
    check,
    summarise,
    describe,
)
