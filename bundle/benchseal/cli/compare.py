from collections.abc import Sequence
from pathlib import Path

import click

from benchseal.analysis import two_runs
from benchseal.analysis.layer_diffs import with_layer_diffs
from benchseal.analysis.wording import comparison_blocks, headline
from benchseal.cli import DONE, NOT_DONE, WRONG
from benchseal.cli.blocks import markdown_option, show_blocks
from benchseal.cli.options import EVIDENCE, json_option
from benchseal.cli.reading import read_sides, require_sealed, require_standing, trust_options
from benchseal.console import say, show_json
from benchseal.errors import CannotProceed
from benchseal.signing.findings import Findings

BETWEEN = "vs"


def _sides(words: Sequence[str]) -> list[list[Path]]:
    if len(words) == 2:
        sides = [words[:1], words[1:]]
    elif BETWEEN in words[1:-1]:
        place = words.index(BETWEEN, 1)
        sides = [words[:place], words[place + 1 :]]
    else:
        raise click.UsageError(f"Give two runs, or put {BETWEEN} between the repeats of each side.")
    return [[Path(EVIDENCE(word)) for word in side] for side in sides]


@click.command("compare")
@click.argument("runs", nargs=-1, required=True, metavar=f"BEFORE... [{BETWEEN}] AFTER...")
@trust_options
@click.option(
    "--fail-on-regression",
    is_flag=True,
    help="Exit 1 on a regression, and 2 if work is missing, redefined, unfinished or too little to judge.",
)
@click.option(
    "--accept",
    multiple=True,
    metavar="NAME",
    help="A task or setting that was changed on purpose, as the report names it, or a glob. Repeatable.",
)
@click.option(
    "--combine", is_flag=True, help="AFTER reran some tasks of BEFORE: show the combined score too."
)
@markdown_option
@json_option
def command(
    runs: tuple[str, ...],
    keys: tuple[str, ...],
    findings: Findings,
    fail_on_regression: bool,
    accept: tuple[str, ...],
    combine: bool,
    markdown: bool,
    as_json: bool,
) -> int:
    """Show what differs between two run folders or bundles, and which tasks were gained and lost.

    To pool the repeats of each side, put vs between the sides: compare a1 a2 vs b1 b2. A side may be a
    collection.
    """
    before, after = read_sides(_sides(runs), keys, findings)
    require_sealed(before + after, keys)
    require_standing(before + after)
    comparison = two_runs.compare(
        two_runs.side_of(before), two_runs.side_of(after), combine=combine, accept=accept
    )
    if not (comparison.pairings or fail_on_regression):
        raise CannotProceed(
            f"{before[0][0].source.label} and {after[0][0].source.label} share no finished task."
        )
    comparison = with_layer_diffs(comparison)
    if as_json:
        show_json(two_runs.as_json(comparison, headline(comparison)))
    else:
        show_blocks(comparison_blocks(comparison), markdown=markdown)
    if not fail_on_regression:
        return DONE
    if any(gap.cause != "unfinished" for gap in comparison.not_judged):
        say("To let something that was not judged pass on purpose, name it: --accept NAME.")
    return {"held": DONE, "regression": WRONG, "not-judged": NOT_DONE}[comparison.verdict]
