from pathlib import Path

import click

from benchseal.cli.output import json_option, show_json
from benchseal_runners.commands.options import resume_option, runners_argument, settings_options
from benchseal_runners.pipeline import chosen_runners, run_pipeline
from benchseal_runners.settings import Settings


@click.command("run")
@runners_argument(required=True)
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The run folder."
)
@resume_option
@json_option
@settings_options
def command(runners: tuple[str, ...], out: Path, resume: bool, as_json: bool, settings: Settings) -> int:
    """Run some runners into a run folder, which `benchseal seal` turns into a bundle."""
    asked = chosen_runners(settings, runners)
    for runner in asked:
        if why := runner.left_out():
            raise why
    reports = run_pipeline(out, asked, resume=resume)
    if as_json:
        show_json({"run": str(out), "runners": reports})
    return max(report.exit_code for report in reports.values())
