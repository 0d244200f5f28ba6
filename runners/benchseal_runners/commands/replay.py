import secrets
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from benchseal.cli import DONE, NOT_DONE, WRONG
from benchseal.cli.options import EVIDENCE, json_option, output_option, private_key_option, public_keys_option
from benchseal.console import say, show, show_json
from benchseal.format.atomic import write_new
from benchseal.format.replay import ReplayOutcome
from benchseal.format.text import counted, one_line
from benchseal.signing.keys import PrivateKey, fingerprint
from benchseal.signing.statements import sign_finding
from benchseal.verifier.summaries import Run
from benchseal.wording.standing import link_tally
from benchseal_runners.commands.options import settings_options
from benchseal_runners.commands.signed_checks import opened_to_check, sample_option, seed_option
from benchseal_runners.engine.replay import replay, replay_result, stopped_units, unchecked_conversations
from benchseal_runners.registry import kinds
from benchseal_runners.settings import Settings

EXIT_CODES = {"agreed": DONE, "disagreed": WRONG, "incomplete": NOT_DONE}


@click.command("replay")
@click.argument("bundle", type=EVIDENCE)
@public_keys_option
@click.option(
    "--runner", "runners", multiple=True, type=click.Choice(list(kinds())), help="Only this runner."
)
@sample_option(help="Replay only this many random tasks of each runner.")
@seed_option
@private_key_option("--sign", required=False, purpose="Sign the outcome with this key")
@output_option("Where --sign writes the outcome.")
@json_option
@settings_options
def command(
    bundle: Path,
    keys: tuple[str, ...],
    runners: tuple[str, ...],
    sample: int | None,
    seed: str | None,
    sign: PrivateKey | None,
    output: Path | None,
    as_json: bool,
    settings: Settings,
) -> int:
    """Verify a bundle, then rerun its tests and evaluations on this machine, with no model or API key.

    A model's conversations are checked too: that each request is the protocol's, and that what was scored is
    the reply. The exit code is 1 on a disagreement, and 2 if nothing could be replayed, if none of a
    runner's conversations could be checked, or if a fault such as a full disk stopped a task.
    """
    with opened_to_check(bundle, keys, sign, output) as found:
        outcome = replay(found, settings, runners, sample, seed or secrets.token_hex(8))
    replayed = outcome.count("agreed") + outcome.count("disagreed")
    if as_json:
        show_json(outcome)
    else:
        _show(outcome, replayed, found.sound_run())
    if sign and output and replayed:
        write_new(output, sign_finding(outcome, sign))
        say(f"Signed by {fingerprint(sign)}: {output}")
    return EXIT_CODES[replay_result(outcome, found.sound_run())]


def _show(outcome: ReplayOutcome, replayed: int, run: Run) -> None:
    for runner in dict.fromkeys(finding.runner for finding in outcome.findings):
        show(
            f"{runner}: {outcome.count('agreed', runner)} agreed, {outcome.count('disagreed', runner)} "
            f"disagreed, {outcome.count('not-replayed', runner)} not replayed"
        )
        for line in _runner_lines(outcome, runner):
            show(one_line(line))
    if outcome.sample:
        show(f"A sample of up to {outcome.sample} tasks per runner, with --seed {outcome.seed}.")
    if not replayed:
        show("Nothing could be replayed.")
    elif disagreed := outcome.count("disagreed"):
        show(f"DISAGREED: {disagreed} of {replayed} replayed tasks, on {outcome.machine}.")
    elif stopped := stopped_units(outcome):
        show(f"INCOMPLETE: a fault here stopped {counted(stopped, 'task')}. Fix it, and replay again.")
    elif unproven := unchecked_conversations(outcome, run):
        show(
            f"INCOMPLETE: no conversation of {', '.join(unproven)} could be checked, so nothing shows that "
            "what was graded is a reply to the protocol's prompt."
        )
    else:
        show(f"AGREED: all {replayed} replayed tasks, on {outcome.machine}.")
    unchecked = sum(link.verdict == "not-replayed" for finding in outcome.findings for link in finding.links)
    if unchecked:
        show(f"For {counted(unchecked, 'task')}, a link could not be checked: see above.")


def _runner_lines(outcome: ReplayOutcome, runner: str) -> Iterator[str]:
    """Name each unit under its verdict, and then count the further links, with each that was not checked."""
    findings = [finding for finding in outcome.findings if finding.runner == runner]
    alike = defaultdict(list)
    for finding in findings:
        alike[finding.verdict, "" if finding.verdict == "agreed" else f": {finding.detail}"].append(
            finding.unit
        )
    for (verdict, detail), units in sorted(alike.items()):
        yield f"  {verdict}: {', '.join(units)}{detail}"
    for name, counts in outcome.link_counts(runner).items():
        yield f"  {name}: {link_tally(counts)}"
        unchecked = defaultdict(list)
        for finding in findings:
            for link in finding.links:
                if (link.name, link.verdict) == (name, "not-replayed"):
                    unchecked[link.detail].append(finding.unit)
        for detail, units in unchecked.items():
            yield f"    not checked: {', '.join(units)}: {detail}"
