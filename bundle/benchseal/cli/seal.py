import shlex
from pathlib import Path

import click

from benchseal.cli.options import json_option, private_key_option
from benchseal.console import say, show, show_json
from benchseal.sealing.sealer import seal
from benchseal.signing.keys import PrivateKey


@click.command("seal")
@click.argument("folder", metavar="RUN", type=click.Path(exists=True, file_okay=False, path_type=Path))
@private_key_option(required=True)
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="NAME.zip, or a new folder."
)
@click.option(
    "--withhold", multiple=True, metavar="GLOB", help="Leave these attachments out, and sign their hashes."
)
@click.option(
    "--as-files", is_flag=True, help="Seal the folder as your own files, even if it looks like a run."
)
@json_option
def command(
    folder: Path, key: PrivateKey, output: Path, withhold: tuple[str, ...], as_files: bool, as_json: bool
) -> None:
    """Seal a run folder, or a folder of your own files, into a signed bundle. The folder is left as it is."""
    sealed = seal(folder, output, key=key, withhold=withhold, as_files=as_files)
    for warning in sealed.warnings:
        say(f"Warning: {warning}")
    if as_json:
        show_json(sealed)
        return
    withheld = f", and the hashes of {len(sealed.withheld):,} withheld" if sealed.withheld else ""
    show(f"Sealed {sealed.files:,} files{withheld} into {sealed.bundle}")
    if sealed.kind == "files":
        show("They are sealed as your own files: no number in them is checked, and they earn no claim.")
        show("For the results of another harness, run benchseal import first: it checks their numbers.")
    show("To check it, and to see its claims:" if sealed.claims else "To check it:")
    show(f"  {shlex.join(('benchseal', 'verify', sealed.bundle, '--key', sealed.signer))}")
