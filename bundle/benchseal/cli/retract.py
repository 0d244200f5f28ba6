import time
from pathlib import Path

import click

from benchseal.cli.options import EVIDENCE, json_option, output_option, private_key_option
from benchseal.console import show, show_json
from benchseal.errors import CannotProceed
from benchseal.format.atomic import refuse_to_overwrite, write_new
from benchseal.format.text import one_line
from benchseal.signing.keys import PrivateKey, fingerprint
from benchseal.signing.statements import Retraction, sign_finding
from benchseal.verifier.checks import open_evidence

LONGEST_REASON = 1000


@click.command("retract")
@click.argument("bundle", type=EVIDENCE)
@private_key_option(required=True, purpose="A key that has sealed the bundle")
@click.option("--reason", required=True, help="Why it is withdrawn. The run's page opens with this.")
@click.option("--replaced-by", type=EVIDENCE, metavar="BUNDLE", help="The bundle that takes its place.")
@output_option(
    "Where to write the signed retraction. Keep it in the collection, beside the bundle.", required=True
)
@json_option
def command(
    bundle: Path, key: PrivateKey, reason: str, replaced_by: Path | None, output: Path, as_json: bool
) -> None:
    """Withdraw a run that you sealed. It keeps its address, and loses its place in every ranking.

    The bundle is left as it is. The retraction counts for a reader who gives your public key.
    """
    refuse_to_overwrite(output)
    reason = one_line(" ".join(reason.split()))
    if not 0 < len(reason) <= LONGEST_REASON:
        raise CannotProceed(
            f"--reason has {len(reason):,} characters.", f"Say what was wrong, in at most {LONGEST_REASON:,}."
        )
    manifest, signers = _sealed(bundle)
    if fingerprint(key) not in signers:
        raise CannotProceed(
            f"This key has not sealed {bundle}, so its retraction would change nothing.",
            f"Use the key {' or '.join(signers)}. If you have moved to this one, add its signature first: "
            f"benchseal seal {bundle} --key PATH -o NEW.zip",
        )
    replacement = _sealed(replaced_by)[0] if replaced_by else None
    if replacement == manifest:
        raise CannotProceed(f"{replaced_by} is the same run as {bundle}.", "Give the run that replaces it.")
    retraction = Retraction(time.time_ns() // 10**6, reason, manifest, replacement)
    write_new(output, sign_finding(retraction, key))
    if as_json:
        show_json(retraction)
        return
    show(one_line(f"Retracted run {manifest[:12]}: {output}"))
    show("Keep that file with the bundle, and build your site again.")


def _sealed(bundle: Path) -> tuple[str, list[str]]:
    """Give a sound bundle's manifest hash and its signers."""
    with open_evidence(bundle) as verification:
        verification.raise_problems()
    if verification.manifest_sha256 is None:
        raise CannotProceed(f"{bundle} is a run folder, and is not sealed.", "Give its bundle.")
    return verification.manifest_sha256, [signer.fingerprint for signer in verification.signers]
