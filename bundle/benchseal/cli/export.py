from pathlib import Path

import click

from benchseal.cli.key_options import public_keys_option
from benchseal.cli.output import say, show
from benchseal.errors import CannotProceed
from benchseal.parquet import write_parquet
from benchseal.polyglot_tables import csv_table, leaderboard_row
from benchseal.protocols.polyglot.summary import PolyglotSummary
from benchseal.run_format import RunnerName
from benchseal.verification import open_evidence


@click.command("export")
@click.argument("source", metavar="RUN_OR_BUNDLE", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "leaderboard", "parquet"]),
    default="csv",
    show_default=True,
    help="Polyglot's tasks, Polyglot's row for Aider's leaderboard, or IPO's tasks.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="A new file; without it, standard output. For Parquet, a folder.",
)
@public_keys_option
def command(source: Path, form: str, output: Path | None, keys: tuple[str, ...]) -> None:
    """Write results in another tool's format. They are derived again from the records, which must verify."""
    name: RunnerName = "ipo" if form == "parquet" else "polyglot"
    with open_evidence(source, keys) as found:
        outcome = found.sound_run().runners.get(name)
        if keys and not found.sealed:
            raise CannotProceed(f"{source} is not sealed, so no key vouches for it.", "Leave out --key.")
        if outcome is None or outcome.evidence is None:
            raise CannotProceed(f"{source} holds no results of {name}, from which --format {form} is made.")
        if form == "parquet":
            if output is None:
                raise CannotProceed("Parquet is written into a folder.", "Name it with -o.")
            for path, rows in write_parquet(outcome, output).items():
                show(f"{path}: {rows:,} rows")
            return
        summary = outcome.summary
        assert isinstance(summary, PolyglotSummary)
        if not summary.results:
            raise CannotProceed(f"{source} holds no finished task of polyglot.", "Go on with --resume.")
        if summary.status != "complete":
            say(f"Warning: only {len(summary.results)} of the {summary.tasks} tasks are done.")
        table = (csv_table if form == "csv" else leaderboard_row)(outcome.evidence, summary)
    if output is None:
        show(table.decode().replace("\r\n", "\n").removesuffix("\n"))
    elif output.exists():
        raise CannotProceed(f"{output} exists already.", "Choose a new file.")
    else:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(table)
