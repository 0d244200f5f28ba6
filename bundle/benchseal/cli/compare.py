from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from benchseal.analysis import two_runs
from benchseal.analysis.layer_diffs import with_layer_diffs
from benchseal.analysis.sides import Side, side_of
from benchseal.analysis.wording import comparison_blocks
from benchseal.cli import DONE, NOT_DONE, WRONG
from benchseal.cli.blocks import markdown_option, show_blocks
from benchseal.cli.options import json_option, public_keys_option
from benchseal.console import show_json
from benchseal.verifier.checks import open_evidence

EVIDENCE = click.Path(exists=True, path_type=Path)


def read_sides(paths: Iterable[Path], keys: Sequence[str]) -> list[Side]:
    """Verify each run, and make it one side of a comparison."""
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
@click.option(
    "--combine", is_flag=True, help="AFTER reran some tasks of BEFORE: show the combined score too."
)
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
    comparison = with_layer_diffs(two_runs.compare(first, second, combine=combine))
    if as_json:
        show_json(two_runs.as_json(comparison, first))
    else:
        show_blocks(comparison_blocks(comparison), markdown=markdown)
    if not fail_on_regression:
        return DONE
    return WRONG if comparison.regression else NOT_DONE if comparison.unjudged else DONE
