from pathlib import Path

import click

from benchseal.console import say, show
from benchseal.locations import cache_folder
from benchseal_runners.commands.options import runners_argument, settings_options
from benchseal_runners.engine.pipeline import chosen_runners, interrupted_by_signals, with_prerequisites
from benchseal_runners.engine.readiness import disk_checks, require_ready, say_downloads
from benchseal_runners.settings import Settings


@click.command("prepare")
@runners_argument()
@settings_options
def command(runners: tuple[str, ...], settings: Settings) -> None:
    """Fetch and install all that these settings need. A run then needs no network but its model."""
    active = []
    for runner in chosen_runners(settings, runners):
        if why := runner.left_out():
            say(f"Nothing is fetched for {runner.name}. {why}\n")
        else:
            active.append(runner)
    active = with_prerequisites(active)
    say_downloads(active)
    require_ready(disk_checks(active, Path()))
    with interrupted_by_signals():
        for runner in active:
            runner.prepare()
            show(f"{runner.name} is prepared, in {cache_folder()}")
