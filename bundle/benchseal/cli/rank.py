from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from benchseal.analysis.ranking.entrants import Entrant, entrants_of
from benchseal.analysis.ranking.records import Ranking, Unranked
from benchseal.analysis.ranking.tables import rank
from benchseal.analysis.ranking.wording import ranking_blocks
from benchseal.cli.blocks import markdown_option, show_blocks
from benchseal.cli.options import authorships_option, json_option, public_keys_option
from benchseal.console import show_json
from benchseal.errors import CannotProceed
from benchseal.signing.statements import read_authorship
from benchseal.verifier.checks import open_evidence
from benchseal.verifier.links import fully_checked


def read_ranking(
    paths: Iterable[Path], keys: Sequence[str] = (), authorships: Sequence[Path] = ()
) -> Ranking:
    """Check these run folders or bundles, one at a time, and rank them."""
    signed = [read_authorship(path, keys) for path in authorships]
    results: list[Entrant | Unranked] = []
    for path in paths:
        with open_evidence(path, keys) as found:
            results += entrants_of(found, fully_checked(found.run, found.authorships(signed)))
    return rank(results)


@click.command("rank")
@click.argument(
    "paths", metavar="RUN_OR_BUNDLE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@public_keys_option
@authorships_option
@markdown_option
@json_option
def command(
    paths: tuple[Path, ...],
    keys: tuple[str, ...],
    authorships: tuple[Path, ...],
    markdown: bool,
    as_json: bool,
) -> None:
    """Rank any number of runs, in one table for each suite. Only runs of the same tasks share a table.

    Runs with the same settings, name and signer are repeats, and share a row. Every number is derived again
    from the records, which must verify.
    """
    ranking = read_ranking(paths, keys, authorships)
    if as_json:
        show_json(ranking)
    else:
        show_blocks(ranking_blocks(ranking, to_post=markdown), markdown=markdown)
    if not ranking.tables:
        raise CannotProceed(
            "None of these runs has a complete result to rank.", "Continue a stopped run with --resume."
        )
