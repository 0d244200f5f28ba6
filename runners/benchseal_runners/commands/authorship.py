from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from benchseal.cli import DONE, NOT_DONE, WRONG
from benchseal.cli.options import EVIDENCE, json_option, output_option, private_key_option, public_keys_option
from benchseal.console import say, show, show_json
from benchseal.format.atomic import write_new
from benchseal.format.authorship import AuthorshipOutcome
from benchseal.format.text import counted, one_line
from benchseal.signing.keys import PrivateKey, fingerprint
from benchseal.signing.statements import sign_finding
from benchseal_runners.authorship.checking import Options, check_authorship
from benchseal_runners.commands.signed_checks import (
    opened_to_check,
    sample_option,
    seed_option,
    server_option,
    weights_option,
)

EXIT_CODES = {"consistent": DONE, "contradicted": WRONG, "inconclusive": NOT_DONE}


@click.command("authorship")
@click.argument("bundle", type=EVIDENCE)
@public_keys_option
@weights_option
@server_option
@sample_option(help="Check only this many random tasks of each runner, most of them among those that passed.")
@seed_option
@click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="By default CUDA, if there is one.",
)
@click.option(
    "--dtype",
    type=click.Choice(["float32", "bfloat16"]),
    default="float32",
    help="bfloat16 needs half the memory of the default, float32, but leaves more replies inconclusive.",
)
@click.option("--resume", is_flag=True, help="Continue an interrupted check that had the same arguments.")
@private_key_option("--sign", required=False, purpose="Sign the finding with this key")
@output_option("Where --sign writes the finding.")
@json_option
def command(
    bundle: Path,
    keys: tuple[str, ...],
    weights: str | None,
    server: str | None,
    sample: int | None,
    seed: str | None,
    device: str,
    dtype: str,
    resume: bool,
    sign: PrivateKey | None,
    output: Path | None,
    as_json: bool,
) -> int:
    """Verify a bundle, then check that the weights whose hashes it holds wrote its replies.

    The exit code is 0 if every checked reply is consistent with the weights, 1 if one is contradicted, and 2
    if the check is inconclusive.
    """
    if not (weights or server):
        raise click.UsageError("Give --weights or --server.")
    with opened_to_check(bundle, keys, sign, output) as found:
        outcome = check_authorship(found, Options(weights, sample, seed, device, dtype, resume, server))
    if as_json:
        show_json(outcome)
    else:
        show("\n".join(map(one_line, _lines(outcome))))
    if sign and output:
        write_new(output, sign_finding(outcome, sign))
        say(f"Signed by {fingerprint(sign)}: {output}")
    return EXIT_CODES[outcome.verdict]


def _lines(outcome: AuthorshipOutcome) -> Iterator[str]:
    for runner in dict.fromkeys(finding.runner for finding in outcome.findings):
        yield (
            f"{runner}: {outcome.count('consistent', runner)} consistent, "
            f"{outcome.count('contradicted', runner)} contradicted, "
            f"{outcome.count('inconclusive', runner)} inconclusive"
        )
        alike = defaultdict(list)
        for finding in outcome.findings:
            if finding.runner == runner:
                detail = "" if finding.verdict == "consistent" else f": {finding.detail}"
                alike[finding.verdict, detail].append(finding.unit)
        for (verdict, detail), units in sorted(alike.items()):
            yield f"  {verdict}: {', '.join(units)}{detail}"
    if outcome.by_own_server:
        yield "That your server has the run's weights rests on your word."
    if outcome.sample:
        yield f"A sample of up to {outcome.sample} tasks per runner, with --seed {outcome.seed}."
    tasks = counted(len(outcome.findings), "checked task")
    if outcome.verdict == "contradicted":
        count = outcome.count("contradicted")
        yield f"CONTRADICTED: in {count} of {tasks}, a reply is not what {outcome.weights} writes."
    elif outcome.verdict == "inconclusive":
        yield f"INCONCLUSIVE: {outcome.count('inconclusive')} of {tasks} could not be judged."
    else:
        tokens = counted(sum(finding.tokens for finding in outcome.findings), "token")
        yield f"CONSISTENT: the replies of {tasks} ({tokens}) are what {outcome.weights} writes."
        yield "Use replay to check that the requests are the protocol's, and that the replies were scored."
