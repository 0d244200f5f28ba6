from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import msgspec

from benchseal.analysis.schemas import schemas
from benchseal.console import show
from benchseal.format.atomic import drafted, refuse_to_overwrite, write_durably
from benchseal.format.records import encode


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
