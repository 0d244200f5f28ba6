"""The options that several commands share."""

import os
import sys
from collections.abc import Callable
from functools import wraps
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


authority_cert_option = click.option(
    "--authority-cert",
    type=FILE,
    help="For --timestamp: the root certificates of the authorities that you trust, in PEM form.",
)

_SIGNED_FILES = {
    "replay": "A signed replay. It counts if --key has its key.",
    "authorship": "A signed check of authorship, likewise.",
    "retraction": "A signed retraction, likewise.",
}


def signed_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add an option for each kind of finding. The command gets `signed`: each file after its kind."""

    @wraps(command)
    def with_signed(**options: Any) -> Any:
        signed = [(kind, path) for kind in _SIGNED_FILES for path in options.pop(kind)]
        return command(signed=signed, **options)

    for kind, help_ in reversed(_SIGNED_FILES.items()):
        click.option(f"--{kind}", multiple=True, type=FILE, help=help_)(with_signed)
    return with_signed


def output_option(help_: str, **more: Any) -> Callable[[CommandT], CommandT]:
    return click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help=help_, **more)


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
