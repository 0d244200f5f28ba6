"""The extras that a command line needs. This module works in a plain install, where the commands do not."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from benchseal import verify
from benchseal.errors import BenchsealError
from benchseal.protocols import family_of
from benchseal_runners.commands.options import Sources, sources_options
from benchseal_runners.config.loading import load_settings, load_sweep
from benchseal_runners.registry import kinds
from benchseal_runners.settings import Settings


def needed_extras(arguments: Sequence[str]) -> set[str]:
    """Name the extras for these runners and settings. Bad arguments are left for the command to report."""
    if not arguments or arguments[0] not in ("all", "run", "sweep", "prepare", "replay", "reproduce"):
        return set()
    try:
        extras: set[str] = _read.main(list(arguments), standalone_mode=False)
    except (click.ClickException, BenchsealError, OSError):
        extras = set()
    return extras | {"run"}


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("command")
@click.argument("words", nargs=-1)
@click.option("--runner", "replayed", multiple=True)
# These are declared so that their values are not taken for a runner or a bundle.
@click.option(
    "--out", "--name", "--key", "--sample", "--seed", "--sign", "-o", "--output", expose_value=False
)
@sources_options
def _read(command: str, words: tuple[str, ...], replayed: tuple[str, ...], sources: Sources) -> set[str]:
    named = [word for word in words if not word.startswith("-")]
    if command == "replay":
        cluster = {"dask"} if load_settings(*sources).dask.scheduler else set()
        return cluster | {extra for bundle in named for extra in _to_replay(Path(bundle), replayed)}

    if command == "reproduce":
        return {"site", *({"dask"} if load_settings(*sources).dask.scheduler else ())}
    if command == "sweep":
        named = named or [name for name, kind in kinds().items() if kind.in_sweep]
        return {
            extra for settings in load_sweep(*sources).values() for extra in _to_run(command, named, settings)
        }
    return _to_run(command, named, load_settings(*sources))


def _to_run(command: str, named: Sequence[str], settings: Settings) -> set[str]:
    extras = {"site"} if command in ("all", "sweep") else set()
    for name, kind in kinds().items():
        if name in named or (not named and kind.in_all(settings)):
            extras |= kind.needs(settings, command == "prepare")
    if settings.dask.scheduler and command != "prepare":
        extras.add("dask")
    return extras


def _to_replay(bundle: Path, only: tuple[str, ...]) -> Iterator[str]:
    for name, runner in verify(bundle).runners.items():
        kind = kinds().get(family_of(runner.protocol))
        if kind and runner.machines and (name in only or not only):
            yield kind.replay_extra
