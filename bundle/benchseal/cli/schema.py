from pathlib import Path

import click

from benchseal.analysis.schemas import schemas
from benchseal.console import show
from benchseal.format.records import encode


@click.command("schema")
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="A folder."
)
def command(output: Path) -> None:
    """Write a JSON Schema for each kind of record."""
    output.mkdir(parents=True, exist_ok=True)
    for name, schema in schemas().items():
        path = output / f"{name}.schema.json"
        path.write_bytes(encode(schema))
        show(str(path))
