"""The options that all commands which run or plan have in common."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from benchseal_runners.registry import kinds
from benchseal_runners.settings import PROFILES
from benchseal_runners.settings.loading import load_settings

T = TypeVar("T")

runners_argument = functools.partial(click.argument, "runners", nargs=-1, type=click.Choice(list(kinds())))
resume_option = click.option(
    "--resume", is_flag=True, help="Continue an unfinished run, and keep its finished tasks."
)


def settings_options(command: Callable[..., T]) -> Callable[..., T]:
    """Add `--profile`, `--config`, `--set` and `--jobs`, which the command gets as one `settings`."""

    @click.option(
        "--profile",
        type=click.Choice(PROFILES),
        default="full",
        show_default=True,
        help="quick uses built-in samples and a small model; full uses the pinned inputs.",
    )
    @click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="The settings file.  [default: benchseal.toml, if present]",
    )
    @click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change one setting.")
    @click.option(
        "--jobs", type=click.IntRange(min=1), help="How many tasks or training runs to run in parallel."
    )
    @functools.wraps(command)
    def with_settings(
        profile: str, config: Path | None, assignments: tuple[str, ...], jobs: int | None, **others: Any
    ) -> T:
        extra = [f"jobs={jobs}"] if jobs else []
        return command(settings=load_settings(profile, config, [*assignments, *extra]), **others)

    return with_settings
