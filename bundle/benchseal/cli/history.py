from pathlib import Path

import click

from benchseal.analysis.history import history
from benchseal.analysis.wording import history_blocks
from benchseal.cli.blocks import markdown_option, show_blocks
from benchseal.cli.compare import EVIDENCE, authorship_note, read_sides
from benchseal.cli.options import json_option, public_keys_option
from benchseal.console import show_json


@click.command("history")
@click.argument("rounds", nargs=-1, required=True, type=EVIDENCE)
@public_keys_option
@markdown_option
@json_option
def command(rounds: tuple[Path, ...], keys: tuple[str, ...], markdown: bool, as_json: bool) -> None:
    """Show each suite's score over several run folders or bundles, oldest first."""
    sides = read_sides(rounds, keys)
    found = history(sides)
    if as_json:
        show_json(found)
    else:
        show_blocks([*history_blocks(found), *authorship_note(sides)], markdown=markdown)
