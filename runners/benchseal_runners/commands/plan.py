from collections.abc import Iterator, Mapping, Sequence

import click

from benchseal.cli.options import json_option
from benchseal.console import show, show_json, table_lines
from benchseal_runners.api import Outline
from benchseal_runners.commands.options import runners_argument, settings_options
from benchseal_runners.engine.pipeline import chosen_runners
from benchseal_runners.settings import Settings


@click.command("plan")
@runners_argument()
@click.option("--commands", is_flag=True, help="Print only a command for each task that can be run alone.")
@json_option
@settings_options
def command(runners: tuple[str, ...], commands: bool, as_json: bool, settings: Settings) -> None:
    """Show what would run, without running it."""
    outlines = {
        runner.name: Outline(f"stays planned. {why}") if (why := runner.left_out()) else runner.outline()
        for runner in chosen_runners(settings, runners)
    }
    if as_json:
        show_json({"runners": outlines})
        return
    for name, outline in outlines.items():
        for line in outline.commands if commands else (f"{name}: {outline.headline}", *_table(outline.rows)):
            show(line)


def _table(rows: Sequence[Mapping[str, object]]) -> Iterator[str]:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = [columns, *([str(row.get(column, "")) for column in columns] for row in rows)] if rows else []
    return table_lines(cells)
