from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import click

from benchseal.cli import DONE, NOT_DONE, WRONG
from benchseal.cli.options import json_option
from benchseal.console import show_json
from benchseal.format.claims import Summary
from benchseal_runners.commands.options import name_option, resume_option, runners_argument, settings_options
from benchseal_runners.engine.pipeline import RunnerEnd, chosen_runners, run_pipeline
from benchseal_runners.settings import Settings


@dataclass(frozen=True)
class RunnerStatus:
    """How one runner ended, as `--json` prints it."""

    exit_code: int
    summary: Summary | None
    error: str | None


def statuses_of(ends: Mapping[str, RunnerEnd]) -> dict[str, RunnerStatus]:
    statuses = {}
    for name, end in ends.items():
        code = WRONG if end.is_wrong else DONE if end.summary else NOT_DONE
        statuses[name] = RunnerStatus(code, end.summary, end.error)
    return statuses


@click.command("run")
@runners_argument(required=True)
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The run folder."
)
@name_option
@resume_option
@json_option
@settings_options
def command(runners: tuple[str, ...], out: Path, resume: bool, as_json: bool, settings: Settings) -> int:
    """Run the named benchmarks into a run folder, which `benchseal seal` turns into a bundle."""
    asked = chosen_runners(settings, runners)
    for runner in asked:
        if why := runner.left_out():
            raise why
    reports = statuses_of(run_pipeline(out, asked, resume=resume))
    if as_json:
        show_json({"run": str(out), "runners": reports})
    return max(report.exit_code for report in reports.values())
