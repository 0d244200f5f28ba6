"""The extras that a command line needs. This module works in a plain install, where the commands do not."""

from collections.abc import Sequence
from pathlib import Path

import click

from benchseal.errors import BenchsealError
from benchseal.report import verify
from benchseal.run_format import RUNNERS
from benchseal_runners.commands.options import settings_options
from benchseal_runners.settings import Settings


def needed_extras(arguments: Sequence[str]) -> set[str]:
    """Name the extras for these runners and settings. Bad arguments are left for the command to report."""
    if not arguments or arguments[0] not in ("all", "run", "prepare", "replay"):
        return set()
    try:
        extras: set[str] = _read.main(list(arguments), standalone_mode=False)
    except (click.ClickException, BenchsealError, OSError):
        extras = set()
    return extras | ({"run", "mnist", "site"} if arguments[0] == "all" else {"run"})


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("command")
@click.argument("words", nargs=-1)
@click.option("--runner", "replayed", multiple=True)
# These are declared so that their values are not taken for a runner or a bundle.
@click.option("--out", "--key", "--sample", "--seed", "--sign", "-o", "--output", expose_value=False)
@settings_options
def _read(command: str, words: tuple[str, ...], replayed: tuple[str, ...], settings: Settings) -> set[str]:
    named = [word for word in words if not word.startswith("-")]
    if command == "replay":
        wanted = not replayed or "mnist" in replayed
        return {"mnist"} if wanted and any(map(_has_checkpoints, named)) else set()

    runners = named or RUNNERS
    extras = set()
    # `prepare` trains nothing, but generates the fake digits with numpy.
    uses_lessons = command != "prepare" or settings.mnist.dataset == "fake"
    if "mnist" in runners and uses_lessons and not settings.mnist.course:
        extras.add("mnist")
    ipo_asks = settings.ipo.answers or settings.ipo.programs == "model"
    if settings.model.serve and ("polyglot" in runners or ("ipo" in runners and ipo_asks)):
        extras.add("serve")
    if settings.dask.scheduler and command != "prepare":
        extras.add("dask")
    return extras


def _has_checkpoints(bundle: str) -> bool:
    mnist = verify(Path(bundle)).runners.get("mnist")
    return mnist is not None and any(result["weights_sha256"] for result in mnist.summary["results"])
