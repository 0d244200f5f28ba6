from collections.abc import Iterator
from pathlib import Path

import click

from benchseal.cli import DONE, WRONG
from benchseal.cli.options import json_option, public_keys_option
from benchseal.console import show, show_json
from benchseal.format.text import counted, some
from benchseal_runners.commands.options import settings_options
from benchseal_runners.course.gate.attestation import attest
from benchseal_runners.course.gate.check import GateReport, run_gate
from benchseal_runners.course.gate.inventory import load_inventory
from benchseal_runners.course.gate.review import waiver_for
from benchseal_runners.course.gate.waivers import read_waivers, write_waivers
from benchseal_runners.course.settings import CourseSettings
from benchseal_runners.settings import Settings


@click.command("gate")
@click.option("--write", is_flag=True, help="Generate the files, instead of checking them.")
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder of the generated files.  [default: evidence, beside the course.toml if there is one]",
)
@click.option(
    "--report",
    type=click.Path(exists=True, path_type=Path),
    help="The bundle of a whole run, from which the attestation is written or against which it is checked.",
)
@click.option(
    "--waive",
    "places",
    multiple=True,
    metavar="FILE:LINE",
    help="Record that this line was reviewed, for as long as its text stays. Implies --write.",
)
@click.option("--reason", help="Why the lines of --waive may stand.")
@public_keys_option
@json_option
@settings_options
def command(
    write: bool,
    folder: Path | None,
    report: Path | None,
    places: tuple[str, ...],
    reason: str | None,
    keys: tuple[str, ...],
    as_json: bool,
    settings: Settings,
) -> int:
    """Check that the lessons claim no more than their evidence allows. It trains nothing.

    The lessons are those of course.dir, or else the built-in ones. The exit code is 1 for a stale file,
    an edited attestation, a README that cannot be read, or wording that needs review.
    """
    if keys and not report:
        raise click.UsageError("--key is for the bundle that --report names.")
    if bool(places) != bool(reason and reason.strip()):
        raise click.UsageError("--waive and --reason go together.")
    inventory = load_inventory(settings.of(CourseSettings).dir)
    fresh = attest(report, keys, inventory) if report else None
    folder = folder or inventory.root / "evidence"
    if reason:
        added = [waiver_for(place, reason, inventory) for place in places]
        write_waivers(folder, [*read_waivers(folder), *added])
        write = True
    found = run_gate(inventory, folder, fresh, write=write)
    if as_json:
        show_json(found)
    else:
        show("\n".join(_lines(found)))
    # Writing records the grade of the wording; it is the check that fails on it.
    return WRONG if any(not write or one.code == "edited" for one in found.problems) else DONE


def _lines(found: GateReport) -> Iterator[str]:
    yield from (f"Wrote {path}" for path in found.written)
    yield from map(str, found.problems)
    yield f"{found.name}: {counted(found.lessons, 'lesson')}, {counted(len(found.problems), 'problem')}."
    waived = f", with {counted(len(found.waived), 'waived line')}" if found.waived else ""
    yield f"Read {counted(found.readmes, 'README')}{waived}."
    yield from (f"Not read: {one.file} ({one.why})" for one in found.unread)
    for waiver in found.lapsed_waivers:
        yield f"A waiver for {waiver.file} has lapsed, and can be deleted: {waiver.text[:80]}"
    if any(problem.code == "wording" for problem in found.problems):
        yield "Reword those lines or, once one is reviewed: benchseal gate --waive FILE:LINE --reason TEXT"
    if run := found.attested:
        yield (
            f"The attestation is {found.attestation}: {run.passed} of {run.runs} runs passed on {run.date}"
            f" ({run.hardware}), with the claim {run.claim}."
        )
    elif found.attestation == "none":
        yield "There is no attestation: nothing here shows that the lessons have run."
    if changed := found.changed_lessons:
        yield f"It says nothing of today's source. Changed since: {some(changed, 5)}."
