import os
from pathlib import Path

import click

from benchseal.cli.options import json_option
from benchseal.console import show, show_json
from benchseal.format.text import one_line
from benchseal.signing.keys import PASSPHRASE_VARIABLE, fingerprint, generate_key, public_path


@click.command("keygen")
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--encrypt",
    is_flag=True,
    help=f"Protect the key with a passphrase: {PASSPHRASE_VARIABLE}, or one that you type.",
)
@json_option
def command(path: Path, encrypt: bool, as_json: bool) -> None:
    """Make an Ed25519 signing key. PATH is for you alone; PATH.pub is for those who check your bundles."""
    passphrase = None
    if encrypt:
        passphrase = os.environ.get(PASSPHRASE_VARIABLE) or click.prompt(
            "Passphrase", hide_input=True, confirmation_prompt=True, err=True
        )
    signer = fingerprint(generate_key(path, passphrase))
    private, public = one_line(str(path)), one_line(str(public_path(path)))
    if as_json:
        show_json({"private_key": private, "public_key": public, "fingerprint": signer})
    else:
        show(f"Private key  {private} (keep it secret)\nPublic key   {public}\nFingerprint  {signer}")
