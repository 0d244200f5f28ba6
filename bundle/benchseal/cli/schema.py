from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import msgspec

from benchseal.console import show
from benchseal.format.atomic import drafted, refuse_to_overwrite, write_durably
from benchseal.format.authorship import AuthorshipOutcome
from benchseal.format.provenance import Process
from benchseal.format.records import encode
from benchseal.format.replay import ReplayOutcome
from benchseal.format.run_folder import Entry, Event, Plan, RunManifest
from benchseal.protocols import all_protocols
from benchseal.signing.envelope import SigstoreBundle
from benchseal.signing.statements import Retraction
from benchseal.verifier.run_reader import specialised

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def schemas() -> dict[str, dict[str, Any]]:
    """Give the JSON Schema of each kind of record that a bundle holds, by name."""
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


@click.command("schema")
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="A folder."
)
def command(output: Path) -> None:
    """Write a JSON Schema for each kind of record."""
    files = {output / f"{name}.schema.json": schema for name, schema in schemas().items()}
    with ExitStack() as drafts:
        for path, schema in files.items():
            if not _is_earlier_version(path, schema):
                refuse_to_overwrite(path)
            write_durably(drafts.enter_context(drafted(path, replace=True)), encode(schema))
    show("\n".join(map(str, files)))


def _is_earlier_version(path: Path, schema: dict[str, Any]) -> bool:
    """Say whether a file is this schema as some release wrote it, and not the user's own of that name."""
    try:
        written = msgspec.json.decode(path.read_bytes(), type=dict)
    except (OSError, ValueError):
        return False
    return written.keys() == schema.keys() and written.get("$ref") == schema.get("$ref")
