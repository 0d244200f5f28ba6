import shlex
from pathlib import Path

import click

from benchseal.cli.options import json_option, private_key_option
from benchseal.cli.verify import EXIT_CODES, show_report
from benchseal.console import show, show_json
from benchseal.report import verify
from benchseal.signing.keys import PrivateKey, fingerprint
from benchseal_runners.commands.options import name_option, resume_option, settings_options
from benchseal_runners.commands.publishing import OneRun, out_option, output_folder
from benchseal_runners.engine.pipeline import chosen_runners
from benchseal_runners.settings import Settings


@click.command("all")
@out_option
@private_key_option(required=False, purpose="The signing key, if not the one in your configuration folder")
@name_option
@resume_option
@json_option
@settings_options
def command(out: Path | None, key: PrivateKey | None, resume: bool, as_json: bool, settings: Settings) -> int:
    """Run the self-check, Polyglot, MNIST, IPO and any course or anchors; then seal, verify and render.

    A runner that fails is sealed as failed with the others, and the exit code says so.
    """
    output = OneRun.start(output_folder(out, resume=resume), key)
    reports = output.produce(chosen_runners(settings), resume=resume)
    report = verify(output.bundle, keys=output.public_key)
    rendered = output.render([output.bundle])
    paths = output.paths(is_rendered=not rendered)
    if as_json:
        show_json({**paths, "runners": reports, "verification": report})
    else:
        show_report(report)
        for name in (name for name, ended in reports.items() if ended.exit_code):
            show(f"{name} did not pass: see above. Its results are sealed all the same.")
        show(f"\nBundle  {output.bundle}\nSite    {paths['site'] or 'not built'}\nAnyone can verify it with:")
        show(f"  {shlex.join(['benchseal', 'verify', str(output.bundle), '--key', fingerprint(output.key)])}")
    return max(EXIT_CODES[report.verdict], rendered, *(ended.exit_code for ended in reports.values()))
