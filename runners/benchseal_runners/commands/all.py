import shlex
from datetime import datetime
from pathlib import Path

import click

from benchseal.cli import load_command
from benchseal.cli.options import json_option, private_key_option
from benchseal.cli.verify import EXIT_CODES, show_report
from benchseal.console import say, show, show_json
from benchseal.errors import CannotProceed
from benchseal.format.run_folder import RUN
from benchseal.report import verify
from benchseal.signing.keys import PrivateKey, fingerprint
from benchseal_runners.commands.default_key import default_key
from benchseal_runners.commands.options import name_option, resume_option, settings_options
from benchseal_runners.commands.publishing import Publication
from benchseal_runners.commands.run import run_all
from benchseal_runners.engine.pipeline import chosen_runners
from benchseal_runners.settings import Settings


@click.command("all")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for run/, bundle.zip, signer.pub and site/.  [default: a new one under out/]",
)
@private_key_option(required=False, purpose="The signing key, if not the one in your configuration folder")
@name_option
@resume_option
@json_option
@settings_options
def command(out: Path | None, key: PrivateKey | None, resume: bool, as_json: bool, settings: Settings) -> int:
    """Run the self-check, Polyglot, MNIST, IPO and any course or anchors; then seal, verify and render.

    A runner that fails is sealed as failed with the others, and the exit code says so.
    """
    if resume and out is None:
        raise click.UsageError("--resume needs the run's --out.")
    out = out or Path("out", datetime.now().strftime("%Y-%m-%d-%H%M%S"))
    run, bundle, public, site = (out / name for name in ("run", "bundle.zip", "signer.pub", "site"))
    if not (run / RUN).exists():
        for taken in filter(Path.exists, (bundle, public, site)):
            raise CannotProceed(f"{taken} exists, and is never overwritten.", "Choose another --out.")
    # A missing package or key should show now, and not after a night's run.
    load_command("site")
    key = key or default_key()
    say(f"Signing key: {fingerprint(key)}\nResults go to {out}")

    reports = run_all(run, chosen_runners(settings), resume=resume)
    publication = Publication(out, key)
    publication.seal(run, bundle, out / "earlier.zip")
    report = verify(bundle, keys=public)
    rendered = publication.render([bundle])
    index = None if rendered else str(site / "index.html")
    if as_json:
        paths = {"run": str(run), "bundle": str(bundle), "public_key": str(public), "site": index}
        show_json({**paths, "runners": reports, "verification": report})
    else:
        show_report(report)
        for name in (name for name, ended in reports.items() if ended.exit_code):
            show(f"{name} did not pass: see above. Its results are sealed all the same.")
        show(f"\nBundle  {bundle}\nSite    {index or 'not built'}\nAnyone can verify it with:")
        show(f"  {shlex.join(['benchseal', 'verify', str(bundle), '--key', fingerprint(key)])}")
    return max(EXIT_CODES[report.verdict], rendered, *(ended.exit_code for ended in reports.values()))
