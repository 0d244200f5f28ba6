"""`imported-v1`: another harness's own files, from which every item and number is derived again.

Recomputation starts from the scores in those files. It cannot check the grading, so the claim is at most
`executed`. No process is recorded: the importer's machine and time say nothing about the benchmark.
"""

from benchseal.format.evidence import Protocol
from benchseal.protocols.imported.evidence import (
    ImportedSpec,
    ImportedSummary,
    check,
    derive_units,
    listed_originals,
    summarise,
)
from benchseal.protocols.items import Item

PROTOCOL: Protocol[ImportedSpec, Item, None, ImportedSummary] = Protocol(
    "imported-v1",
    "imported",
    ImportedSpec,
    Item,
    None,
    ImportedSummary,
    check,
    summarise,
    originals=listed_originals,
    derive_units=derive_units,
)
PROTOCOLS = (PROTOCOL,)
