"""The options that several commands share."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from benchseal.signing.keys import PASSPHRASE_VARIABLE, KeySource, PrivateKey, load_private_key

CommandT = TypeVar("CommandT", bound=Callable[..., Any])

EVIDENCE = click.Path(exists=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")

public_keys_option = click.option(
    "--key",
    "keys",
    multiple=True,
    metavar="PUBLIC",
    help="A public key to trust: a PEM file, a file of OpenSSH lines, one line, a SHA256: fingerprint, "
    "or a folder of .pub files.",
)


def _signed_file_option(kind: str, help_: str) -> Callable[[CommandT], CommandT]:
    return click.option(f"--{kind}", f"{kind}s", multiple=True, type=FILE, help=help_)


replays_option = _signed_file_option("replay", "A signed replay. It counts if --key has its key.")
authorships_option = _signed_file_option("authorship", "A signed check of authorship, likewise.")
retractions_option = _signed_file_option("retraction", "A signed retraction, likewise.")


def private_key_option(
    flag: str = "--key", *, required: bool, purpose: str = "The signing key"
) -> Callable[[CommandT], CommandT]:
    """Make an option that gives the command an unlocked private key, or None."""
    return click.option(
        flag,
        required=required,
        metavar="PATH",
        callback=lambda _context, _option, source: None if source is None else unlock(source),
        help=f"{purpose}: an Ed25519 key's PEM or OpenSSH file, or env:NAME for a variable that holds it.",
    )


def unlock(source: KeySource) -> PrivateKey:
    """Load a private key. At a terminal, ask for a passphrase that the environment does not give."""

    def ask() -> str | None:
        if os.environ.get(PASSPHRASE_VARIABLE) or not sys.stdin.isatty():
            return None
        return str(click.prompt(f"Passphrase for {os.fspath(source)}", hide_input=True, err=True))

    return load_private_key(source, ask)
