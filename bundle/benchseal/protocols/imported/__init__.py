"""`imported-v2`: another harness's own files, from which every item and number is derived again.

Recomputation starts from the scores in those files. It cannot check the grading, so the claim is at most
`executed`. No process is recorded: the importer's machine and time say nothing about the benchmark.
"""

from dataclasses import replace

from benchseal.format.evidence import Protocol
from benchseal.protocols.imported import v1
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
    "imported-v2",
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
_V1 = replace(
    PROTOCOL, name="imported-v1", derive_units=v1.derive_units, summarise=v1.summarise, upgrade=v1.upgrade
)
PROTOCOLS = (_V1, PROTOCOL)
