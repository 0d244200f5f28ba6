"""JSON Schemas of all that a bundle holds, generated from the record types."""

from typing import Any

import msgspec

from benchseal.format.authorship import AuthorshipOutcome
from benchseal.format.provenance import Process
from benchseal.format.replay import ReplayOutcome
from benchseal.format.run_folder import Entry, Event, Plan, RunManifest
from benchseal.protocols import all_protocols
from benchseal.signing.envelope import SigstoreBundle
from benchseal.signing.statements import Retraction
from benchseal.verifier.run_reader import specialised

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def schemas() -> dict[str, dict[str, Any]]:
    """Give the JSON Schema of each kind of record, by name."""
    kinds: dict[str, Any] = {
        "run": RunManifest,
        "process": Process,
        "journal-line": Event,
        "signature": SigstoreBundle,
        "replay-outcome": ReplayOutcome,
        "authorship-outcome": AuthorshipOutcome,
        "retraction-outcome": Retraction,
    }
    for protocol in all_protocols():
        kinds[f"{protocol.name}.plan"] = specialised(Plan, protocol.spec)
        kinds[f"{protocol.name}.unit"] = specialised(Entry, protocol.result)
        kinds[f"{protocol.name}.summary"] = protocol.summary
        if protocol.note is not None:
            kinds[f"{protocol.name}.note"] = specialised(Entry, protocol.note)
    return {name: {"$schema": DIALECT, **msgspec.json.schema(kind)} for name, kind in kinds.items()}
