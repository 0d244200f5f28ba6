from pathlib import Path

import click

from benchseal.console import show
from benchseal.errors import CannotProceed
from benchseal_runners.config.loading import DEFAULT_FILE
from benchseal_runners.config.reference import commented_file
from benchseal_runners.host.atomic import write_atomically


@click.command("init")
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path), default=DEFAULT_FILE)
def command(path: Path) -> None:
    """Write a benchseal.toml in which every setting is explained and commented out."""
    if path.exists():
        raise CannotProceed(f"{path} exists, and is never overwritten.", "Give another path.")
    write_atomically(path, commented_file().encode())
    show(f"Wrote {path}. Name a model under [model], then check the machine with `benchseal doctor`.")
