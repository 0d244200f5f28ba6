from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from benchseal.cli import DONE, NOT_DONE, load_command
from benchseal.cli.options import json_option
from benchseal.console import say, show, show_json
from benchseal.signing.keys import fingerprint, load_private_key
from benchseal_runners.api import Check, Runner
from benchseal_runners.commands.default_key import default_key_path
from benchseal_runners.commands.options import runners_argument, settings_options
from benchseal_runners.engine.pipeline import chosen_runners, with_prerequisites
from benchseal_runners.engine.readiness import Diagnosis, all_checks, diagnose, pending_downloads
from benchseal_runners.host.gpus import unused_gpu
from benchseal_runners.host.provenance import this_machine
from benchseal_runners.settings import Settings


@click.command("doctor")
@runners_argument()
@click.option("--key", metavar="PATH", help="The signing key, if not the one in your configuration folder.")
@click.option("--out", type=click.Path(path_type=Path), default=".", help="Where the results will go.")
@json_option
@settings_options
def command(runners: tuple[str, ...], key: str | None, out: Path, as_json: bool, settings: Settings) -> int:
    """Check all that a run needs, and say how to get what is missing. The exit code is 2 if anything is."""
    asked = chosen_runners(settings, runners)
    left_out = {runner: why for runner in asked if (why := runner.left_out())}
    active = with_prerequisites([runner for runner in asked if runner not in left_out])
    own = [Check("machine", _machine), Check("signing key", lambda: _key(key)), Check("site", _site)]
    found = diagnose([*own, *all_checks(active, out)])
    found += diagnose(_trials(active, found))
    found += (Diagnosis(runner.name, False, why.cause, why.next_step) for runner, why in left_out.items())
    downloads = pending_downloads(active)
    ready = all(diagnosis.ok for diagnosis in found)
    if as_json:
        show_json({"ready": ready, "checks": found, "downloads": downloads})
    else:
        show("\n".join(map(str, found)))
        for download in downloads:
            show(f"to fetch {download.what}: {download.megabytes:,} MB")
        show(
            "A run fetches those by itself; `benchseal prepare` does it now."
            if downloads
            else "ok       toolchains and data: nothing is left to fetch"
        )
    return DONE if ready else NOT_DONE


def _trials(runners: Sequence[Runner], found: Sequence[Diagnosis]) -> Iterator[Check]:
    """Yield the trials of each runner whose checks passed. Any other's would only repeat what is missing."""
    missing = {diagnosis.subject for diagnosis in found if not diagnosis.ok}
    for runner in runners:
        if not missing or missing.isdisjoint(check.subject for check in runner.checks()):
            for trial in runner.trials():
                say(f"Trying {trial.subject}, which can take a minute.")
                yield trial


def _machine() -> str:
    machine = this_machine()
    drivers = ", ".join(sorted({f"NVIDIA driver {gpu.driver}" for gpu in machine.gpus}))
    described = f"{machine}; {machine.os}; {drivers or 'no NVIDIA GPU'}"
    return "\n".join(filter(None, [described, unused_gpu()]))


def _key(source: str | None) -> str:
    if source is None and not default_key_path().exists():
        return f"`benchseal all` will make {default_key_path()}"
    return fingerprint(load_private_key(source or default_key_path()))


def _site() -> str:
    load_command("site")
    return "MkDocs is installed"
