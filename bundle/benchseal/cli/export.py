from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from benchseal.analysis.results import Result
from benchseal.analysis.view import AnyView
from benchseal.analysis.views import results_of, view_of, view_types
from benchseal.cli.options import EVIDENCE
from benchseal.cli.reading import require_sealed, require_standing, trust_options
from benchseal.console import say, show
from benchseal.errors import CannotProceed
from benchseal.format.atomic import write_new
from benchseal.signing.findings import Findings
from benchseal.verifier.checks import open_evidence
from benchseal.verifier.summaries import Run

FORMATS = sorted({name for view in view_types() for name in (*view.files, *view.folders)})


@click.command("export")
@click.argument("source", metavar="RUN_OR_BUNDLE", type=EVIDENCE)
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
@trust_options
def command(
    source: Path,
    form: str,
    runner: str | None,
    output: Path | None,
    keys: tuple[str, ...],
    findings: Findings,
) -> None:
    """Write results in another tool's format. They are derived again from the records, which must verify."""
    with open_evidence(source, keys, findings) as verification:
        view = _chosen(source, verification.sound_run(), form, runner)
        results = [result for result in results_of(verification) if result.runner == view.evidence.runner]
        require_sealed([results], keys)
        require_standing([results])
        if form in view.folders:
            if output is None:
                raise CannotProceed(f"--format {form} is written into a folder.", "Name it with -o.")
            for path, rows in view.folders[form](view, output).items():
                show(f"{path}: {rows:,} rows")
            return
        if not any(result.tasks for result in results):
            raise CannotProceed(
                f"{source} holds no finished task of {view.evidence.runner}.", "Finish the run with --resume."
            )
        table = view.files[form](view)
    for warning in dict.fromkeys(_warnings(results)):
        say(f"Warning: {warning}")
    if output is None:
        show(table.decode().replace("\r\n", "\n").removesuffix("\n"))
    else:
        write_new(output, table)


def _warnings(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        if result.unfinished:
            yield f"the run is not finished: it stopped {result.unfinished}."
        if result.main.unanswered:
            yield f"{result.main.name}: {result.main.tally()}."
        yield from result.warnings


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
