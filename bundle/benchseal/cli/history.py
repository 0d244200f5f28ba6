from itertools import chain
from pathlib import Path

import click

from benchseal.analysis.history import history, history_blocks
from benchseal.analysis.wording import authorship_notes
from benchseal.cli.blocks import markdown_option, show_blocks
from benchseal.cli.options import EVIDENCE, json_option
from benchseal.cli.reading import read_runs, require_sealed, require_standing, trust_options
from benchseal.console import show_json
from benchseal.signing.findings import Findings


@click.command("history")
@click.argument("rounds", nargs=-1, required=True, type=EVIDENCE)
@trust_options
@markdown_option
@json_option
def command(
    rounds: tuple[Path, ...], keys: tuple[str, ...], findings: Findings, markdown: bool, as_json: bool
) -> None:
    """Show each suite's score over several run folders or bundles, or a collection, oldest first."""
    runs = read_runs(rounds, keys, findings)
    require_sealed(runs, keys)
    counting = [run for run in runs if run[0].standing.counts]
    if not any(result.tasks and not result.unfinished for run in counting for result in run):
        require_standing(runs)
    followed = history(counting)
    if as_json:
        show_json(followed)
    else:
        notes = authorship_notes(chain.from_iterable(counting))
        show_blocks([*history_blocks(followed), *notes], markdown=markdown)
    require_standing(runs)
