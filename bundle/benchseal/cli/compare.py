from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from benchseal.analysis import two_runs
from benchseal.analysis.excerpts import failure_blocks
from benchseal.analysis.layer_diffs import with_layer_diffs
from benchseal.analysis.sides import Side, side_of
from benchseal.analysis.wording import comparison_blocks
from benchseal.cli import DONE, NOT_DONE, WRONG
from benchseal.cli.blocks import markdown_option, show_blocks
from benchseal.cli.options import json_option, public_keys_option
from benchseal.console import say, show_json
from benchseal.errors import CannotProceed
from benchseal.verifier.checks import open_evidence
from benchseal.verifier.results import Verification

EVIDENCE = click.Path(exists=True, path_type=Path)


@contextmanager
def open_sides(paths: Iterable[Path], keys: Sequence[str]) -> Iterator[list[Side]]:
    """Verify each run, and make it one side of a comparison. Its attachments can be read until the end."""
    with ExitStack() as stack:
        yield [_side(stack.enter_context(open_evidence(path, keys)), keys) for path in paths]


def read_sides(paths: Iterable[Path], keys: Sequence[str]) -> list[Side]:
    """Do the same for any number of runs, with none left open."""
    sides = []
    for path in paths:
        with open_sides([path], keys) as opened:
            sides += opened
    return sides


def _side(found: Verification, keys: Sequence[str]) -> Side:
    side = side_of(found)
    if keys and not found.sealed:
        raise CannotProceed(
            f"{found.path} is not sealed, so no key vouches for it.",
            "Give the bundle itself, seal the run, or leave out --key.",
        )
    return side


def authorship_note(sides: Iterable[Side]) -> list[str]:
    """Give the lines that go under the models' scores, or none if no side names a model."""
    notes = (view.authorship_note for side in sides for view in side.runners.values())
    return list(dict.fromkeys(filter(None, notes)))


@click.command("compare")
@click.argument("before", type=EVIDENCE)
@click.argument("after", type=EVIDENCE)
@public_keys_option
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
    before: Path,
    after: Path,
    keys: tuple[str, ...],
    fail_on_regression: bool,
    accept: tuple[str, ...],
    combine: bool,
    markdown: bool,
    as_json: bool,
) -> int:
    """Show what differs between two run folders or bundles, and which tasks were gained and lost."""
    with open_sides((before, after), keys) as (first, second):
        comparison = two_runs.compare(
            first, second, combine=combine, accept=accept, allow_unshared=fail_on_regression
        )
        failures = list(failure_blocks(comparison, first, second))
    comparison = with_layer_diffs(comparison)
    if as_json:
        show_json(two_runs.as_json(comparison, first))
    else:
        blocks = [*comparison_blocks(comparison, failures), *authorship_note((first, second))]
        show_blocks(blocks, markdown=markdown)
    if not fail_on_regression:
        return DONE
    if any(gap.cause != "unfinished" for gap in comparison.not_judged):
        say("To let something that was not judged pass on purpose, name it: --accept NAME.")
    return {"held": DONE, "regression": WRONG, "not-judged": NOT_DONE}[comparison.verdict]
