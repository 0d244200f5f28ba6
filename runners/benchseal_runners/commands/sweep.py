import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import click

from benchseal.analysis.ranking.records import Ranking
from benchseal.analysis.ranking.wording import ranking_blocks
from benchseal.cli import NOT_DONE, exit_code, load_command
from benchseal.cli.blocks import show_blocks
from benchseal.cli.options import json_option, private_key_option
from benchseal.cli.rank import read_ranking
from benchseal.console import say, show, show_json
from benchseal.explaining import explain
from benchseal.format.text import counted
from benchseal.signing.keys import PrivateKey, fingerprint
from benchseal_runners.commands.default_key import default_key
from benchseal_runners.commands.options import Sources, resume_option, runners_argument, sources_options
from benchseal_runners.commands.publishing import Publication
from benchseal_runners.commands.run import RunnerStatus
from benchseal_runners.config.loading import load_sweep
from benchseal_runners.engine.pipeline import interrupted_by_signals
from benchseal_runners.engine.sweep import SweepRun, check_all, refuse_to_overwrite, sweep_runs


@dataclass
class RunStatus:
    """How one run of the sweep ended, as `--json` prints it."""

    name: str
    configuration: str
    repeat: int
    run: str
    bundle: str | None = None
    exit_code: int = 0
    error: str | None = None
    """What kept it from being run or sealed. A runner's own error is in `runners`."""
    runners: dict[str, RunnerStatus] = field(default_factory=dict)

    @property
    def cause(self) -> str:
        """Say in one line why it did not finish."""
        causes = [f"{name}: {one.error or 'failed'}" for name, one in self.runners.items() if one.exit_code]
        return (self.error or causes[0]).partition("\n")[0]


@click.command("sweep")
@runners_argument()
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for runs/, bundles/, signer.pub and site/.",
)
@private_key_option(required=False, purpose="The signing key, if not the one in your configuration folder")
@resume_option
@json_option
@sources_options
def command(
    runners: tuple[str, ...], out: Path, key: PrivateKey | None, resume: bool, as_json: bool, sources: Sources
) -> int:
    """Run each [sweep.NAME] table of the settings; then seal, rank and render all the runs.

    Without RUNNERS it runs Polyglot and IPO. Every configuration is checked before the first one starts. If a
    run fails later, the others go on, and the exit code says so.
    """
    runs = sweep_runs(load_sweep(*sources), out)
    refuse_to_overwrite(out, runs, resume=resume)
    # A missing package or key should show now, and not after a night's run.
    load_command("site")
    check_all(runs, runners)
    key = key or default_key()
    say(f"{counted(len(runs), 'run')}: {', '.join(run.name for run in runs)}")
    _say_caps(runs)
    say(f"Signing key: {fingerprint(key)}\nResults go to {out}")

    publication = Publication(out, key)
    statuses = []
    with interrupted_by_signals():
        for number, run in enumerate(runs, 1):
            say(f"\nRun {number} of {len(runs)}: {run.name}")
            statuses.append(_run_and_seal(run, runners, publication, runs[: number - 1]))

    bundles = [Path(status.bundle) for status in statuses if status.bundle]
    say()
    is_rendered = bool(bundles) and publication.render(bundles) == 0
    site = str(publication.site / "index.html") if is_rendered else None
    ranking = read_ranking(bundles, [fingerprint(key)])
    if as_json:
        paths = {"public_key": str(publication.public_key) if bundles else None, "site": site}
        show_json({**paths, "runs": statuses, "ranking": ranking})
    else:
        _show(ranking, statuses, runs[0].bundle.parent, site)
    return max(0 if site else NOT_DONE, *(status.exit_code for status in statuses))


def _say_caps(runs: Sequence[SweepRun]) -> None:
    caps = [cap for run in runs if isinstance(cap := run.settings.model.spending_cap, int | float)]
    if len(caps) > 1:
        say(f"Each run has its own spending cap. Together they allow ${sum(caps):,.2f}.")


def _run_and_seal(
    run: SweepRun, names: Sequence[str], publication: Publication, before: Sequence[SweepRun]
) -> RunStatus:
    """Do one run, and seal it however it ended. No error leaves this, so that the next run starts."""
    status = RunStatus(run.name, run.configuration, run.repeat, str(run.folder))
    try:
        siblings = [other.folder for other in before]
        places = run.folder, run.bundle, run.out / "earlier" / run.bundle.name
        status.runners = publication.run_and_seal(
            run.runners(names), *places, resume=True, is_checked=True, siblings=siblings
        )
        status.exit_code = max(runner.exit_code for runner in status.runners.values())
        status.bundle = str(run.bundle)
    except Exception as error:
        known = explain(error)
        say(f"{run.name} stopped. {known or traceback.format_exc()}")
        status.error = str(known or repr(error))
        status.exit_code = exit_code(known) if known else NOT_DONE
    return status


def _show(ranking: Ranking, statuses: Sequence[RunStatus], bundles: Path, site: str | None) -> None:
    show()
    show_blocks(ranking_blocks(ranking, to_post=False), markdown=False)
    failed = [status for status in statuses if status.exit_code]
    if failed:
        show(f"\n{len(failed)} of {counted(len(statuses), 'run')} did not finish:")
        for status in failed:
            show(f"  {status.name}: {status.cause}")
        show("Fix the cause, and run the same command with --resume. Finished runs are kept.")
    show(f"\nBundles  {bundles}\nSite     {site or 'not built'}")
