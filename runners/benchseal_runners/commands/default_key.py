"""The signing key of a user who names none."""

from pathlib import Path

from filelock import FileLock

from benchseal.cli.options import unlock
from benchseal.console import say
from benchseal.locations import config_folder
from benchseal.signing.keys import PrivateKey, generate_key


def default_key_path() -> Path:
    return config_folder() / "signing-key"


def default_key() -> PrivateKey:
    path = default_key_path()
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            generate_key(path)
            say(f"Made a signing key, {path}. Keep it, and keep it secret.")
    return unlock(path)
