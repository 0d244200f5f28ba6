from pathlib import Path

import click

from benchseal.analysis.view import AnyView
from benchseal.analysis.views import view_of, view_types
from benchseal.cli.options import public_keys_option
from benchseal.console import say, show
from benchseal.errors import CannotProceed
from benchseal.verifier.checks import open_evidence
from benchseal.verifier.summaries import Run
from benchseal.wording import meaning_of

FORMATS = sorted({name for view in view_types() for name in (*view.files, *view.folders)})


@click.command("export")
@click.argument("source", metavar="RUN_OR_BUNDLE", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(FORMATS),
    default="csv",
    show_default=True,
    help="A row for each task, a row for Aider's leaderboard, or IPO's tasks for training.",
)
@click.option("--runner", help="The runner to export.  [default: the first that has this format]")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="A new file; without it, standard output. For Parquet, a folder.",
)
@public_keys_option
def command(source: Path, form: str, runner: str | None, output: Path | None, keys: tuple[str, ...]) -> None:
    """Write results in another tool's format. They are derived again from the records, which must verify."""
    with open_evidence(source, keys) as found:
        run = found.sound_run()
        if keys and not found.sealed:
            raise CannotProceed(f"{source} is not sealed, so no key vouches for it.", "Leave out --key.")
        view = _chosen(source, run, form, runner)
        if form in view.folders:
            if output is None:
                raise CannotProceed(f"--format {form} is written into a folder.", "Name it with -o.")
            for path, rows in view.folders[form](view, output).items():
                show(f"{path}: {rows:,} rows")
            return
        if not view.time_ms():
            raise CannotProceed(
                f"{source} holds no finished task of {view.evidence.runner}.", "Finish the run with --resume."
            )
        if not view.evidence.finished:
            done, planned = len(view.evidence.units), view.evidence.planned
            say(f"Warning: the run is not finished: only {done:,} of the {planned:,} tasks are done.")
        for warning in meaning_of(run.runners[view.evidence.runner]).warnings():
            say(f"Warning: {warning}")
        table = view.files[form](view)
    if output is None:
        show(table.decode().replace("\r\n", "\n").removesuffix("\n"))
    elif output.exists():
        raise CannotProceed(f"{output} exists already.", "Choose a new file.")
    else:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(table)


def _chosen(source: Path, run: Run, form: str, runner: str | None) -> AnyView:
    for name, outcome in run.runners.items():
        view = view_of(outcome)
        if view and runner in (None, name) and form in (*view.files, *view.folders):
            return view
    offering = (
        view.title or "another package's runner"
        for view in view_types()
        if form in (*view.files, *view.folders)
    )
    raise CannotProceed(
        f"{source} holds no results{f' of {runner}' if runner else ''} for --format {form}.",
        f"That format is made from the results of {' or '.join(sorted(offering))}.",
    )
