from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import click

from benchseal.analysis.ranking.records import Ranking
from benchseal.analysis.ranking.tables import rank
from benchseal.analysis.ranking.wording import ranking_blocks
from benchseal.cli.blocks import markdown_option, show_blocks
from benchseal.cli.options import EVIDENCE, json_option
from benchseal.cli.reading import read_runs, require_standing, trust_options
from benchseal.console import show_json
from benchseal.errors import CannotProceed
from benchseal.signing.findings import Findings


def read_ranking(paths: Iterable[Path], keys: Sequence[str] = ()) -> Ranking:
    """Check these run folders or bundles, and rank them."""
    return rank(chain.from_iterable(read_runs(paths, keys)))


@click.command("rank")
@click.argument("paths", metavar="RUN_OR_BUNDLE...", nargs=-1, required=True, type=EVIDENCE)
@trust_options
@markdown_option
@json_option
def command(
    paths: tuple[Path, ...], keys: tuple[str, ...], findings: Findings, markdown: bool, as_json: bool
) -> None:
    """Rank any number of runs, in one table for each suite. Only runs of the same tasks share a table.

    Give run folders, bundles, or collections: folders with bundles and findings anywhere in them. Runs with
    the same settings, name and signer are repeats, and share a row. Every number is derived again from the
    records, which must verify.
    """
    runs = read_runs(paths, keys, findings)
    ranking = rank(chain.from_iterable(runs))
    if as_json:
        show_json(ranking)
    else:
        show_blocks(ranking_blocks(ranking, to_post=markdown), markdown=markdown)
    require_standing(runs)
    if not ranking.tables:
        raise CannotProceed(
            "None of these runs has a complete result to rank.", "Continue a stopped run with --resume."
        )
