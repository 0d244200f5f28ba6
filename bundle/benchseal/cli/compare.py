from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from benchseal.cli import DONE, NOT_DONE, WRONG
from benchseal.cli.blocks import markdown_option, show_blocks
from benchseal.cli.key_options import public_keys_option
from benchseal.cli.output import json_option, show_json
from benchseal.comparison.layer_diffs import with_layer_diffs
from benchseal.comparison.sides import Side, side_of
from benchseal.comparison.two_runs import compare
from benchseal.comparison.wording import comparison_blocks
from benchseal.verification import open_evidence

EVIDENCE = click.Path(exists=True, path_type=Path)


def read_sides(paths: Iterable[Path], keys: Sequence[str]) -> list[Side]:
    sides = []
    for path in paths:
        with open_evidence(path, keys) as found:
            sides.append(side_of(found))
    return sides


@click.command("compare")
@click.argument("before", type=EVIDENCE)
@click.argument("after", type=EVIDENCE)
@public_keys_option
@click.option(
    "--fail-on-regression",
    is_flag=True,
    help="Exit 1 on any lost anchor task or a significant drop elsewhere, and 2 if AFTER lacks results.",
)
@click.option("--combine", is_flag=True, help="AFTER is a control run that stands in for part of BEFORE.")
@markdown_option
@json_option
def command(
    before: Path,
    after: Path,
    keys: tuple[str, ...],
    fail_on_regression: bool,
    combine: bool,
    markdown: bool,
    as_json: bool,
) -> int:
    """Show what differs between two run folders or bundles, and which tasks were gained and lost."""
    first, second = read_sides((before, after), keys)
    comparison = with_layer_diffs(compare(first, second, combine=combine))
    if as_json:
        show_json(comparison)
    else:
        show_blocks(comparison_blocks(comparison), markdown=markdown)
    if not fail_on_regression:
        return DONE
    return WRONG if comparison.regression else NOT_DONE if comparison.unjudged else DONE
