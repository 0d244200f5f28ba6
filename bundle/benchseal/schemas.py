"""JSON Schemas of all that a bundle holds, generated from the record types."""

from typing import Any

import msgspec

from benchseal.protocols import MODULES, protocol_named
from benchseal.provenance import Process
from benchseal.replay_outcome import ReplayOutcome
from benchseal.run_format import Entry, Event, Plan, RunManifest
from benchseal.run_reader import specialised
from benchseal.signing.envelope import SigstoreBundle

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def schemas() -> dict[str, dict[str, Any]]:
    kinds: dict[str, Any] = {
        "run": RunManifest,
        "process": Process,
        "journal-line": Event,
        "signature": SigstoreBundle,
        "replay-outcome": ReplayOutcome,
    }
    for protocol in map(protocol_named, MODULES):
        kinds[f"{protocol.name}.plan"] = specialised(Plan, protocol.spec)
        kinds[f"{protocol.name}.unit"] = specialised(Entry, protocol.result)
        kinds[f"{protocol.name}.summary"] = protocol.summary
        if protocol.note is not None:
            kinds[f"{protocol.name}.note"] = specialised(Entry, protocol.note)
    return {name: {"$schema": DIALECT, **msgspec.json.schema(kind)} for name, kind in kinds.items()}
