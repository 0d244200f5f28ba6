"""The options that all commands which run or plan have in common."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from benchseal_runners.config.loading import load_settings
from benchseal_runners.host.quotas import keep_threads_to_the_quota
from benchseal_runners.registry import kinds
from benchseal_runners.settings import PROFILES

T = TypeVar("T")

runners_argument = functools.partial(click.argument, "runners", nargs=-1, type=click.Choice(list(kinds())))
resume_option = click.option(
    "--resume", is_flag=True, help="Continue an unfinished run, and keep its finished tasks."
)
name_option = click.option(
    "--name", "run_name", metavar="TEXT", help="The run's name in reports and on the site."
)
"""It reaches the command as the setting `name`."""


class Sources(NamedTuple):
    """Where the settings come from: the arguments of `load_settings`."""

    profile: str
    file: Path | None
    assignments: tuple[str, ...]


def sources_options(command: Callable[..., T]) -> Callable[..., T]:
    """Add `--profile`, `--config`, `--set` and `--jobs`, which the command gets as one `sources`."""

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
    def with_sources(
        profile: str, config: Path | None, assignments: tuple[str, ...], jobs: int | None, **others: Any
    ) -> T:
        keep_threads_to_the_quota()
        if jobs:
            assignments += (f"jobs={jobs}",)
        if (name := others.pop("run_name", None)) is not None:
            assignments += (f"name={json.dumps(name, ensure_ascii=False)}",)
        return command(sources=Sources(profile, config, assignments), **others)

    return with_sources


def settings_options(command: Callable[..., T]) -> Callable[..., T]:
    """Add the same options, which the command gets as the `settings` that they give."""

    @sources_options
    @functools.wraps(command)
    def with_settings(sources: Sources, **others: Any) -> T:
        return command(settings=load_settings(*sources), **others)

    return with_settings
