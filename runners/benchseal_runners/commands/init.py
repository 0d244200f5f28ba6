from pathlib import Path

import click

from benchseal.console import show
from benchseal.format.atomic import refuse_to_overwrite, write_new
from benchseal_runners.config.loading import DEFAULT_FILE
from benchseal_runners.config.reference import commented_file


@click.command("init")
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path), default=DEFAULT_FILE)
def command(path: Path) -> None:
    """Write a benchseal.toml in which every setting is explained and commented out."""
    refuse_to_overwrite(path, "Give another path.")
    write_new(path, commented_file().encode())
    show(f"Wrote {path}. Name a model under [model], then check the machine with `benchseal doctor`.")
