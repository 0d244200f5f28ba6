import secrets
import shlex
import shutil
from pathlib import Path

import click

from benchseal.analysis.markdown import as_markdown
from benchseal.cli import DONE, NOT_DONE, WRONG
from benchseal.cli.blocks import show_blocks
from benchseal.cli.options import json_option, private_key_option, public_keys_option
from benchseal.console import say, show_json
from benchseal.errors import CannotProceed
from benchseal.format.atomic import drafted, write_atomically
from benchseal.format.records import Record, decode, digest, encode
from benchseal.format.run_folder import WORK
from benchseal.signing.keys import PrivateKey, fingerprint, public_pem
from benchseal.signing.statements import sign_finding
from benchseal.verifier.checks import open_evidence
from benchseal.verifier.results import Verification
from benchseal_runners.commands.options import settings_options
from benchseal_runners.commands.signed_checks import sample_option, seed_option, server_option, weights_option
from benchseal_runners.engine.pipeline import interrupted_by_signals
from benchseal_runners.review.report import announcement, review_blocks
from benchseal_runners.review.reviewing import Review, Reviewer, samples_of
from benchseal_runners.settings import Settings

EXIT_CODES = {"holds": DONE, "refuted": WRONG, "inconclusive": NOT_DONE}
REVIEWERS_OWN = {"signer", "cut-off", "line-ends", "normalised"}
"""A wrong key, or a copy that was damaged on its way, says nothing against the publisher."""
REPORT = "REVIEW.md"


class _Begun(Record, frozen=True):
    about: str
    """A hash of the bundle and the sample's size."""
    seed: str


@click.command("review")
@click.argument("bundle", type=click.Path(exists=True, path_type=Path))
@public_keys_option
@weights_option
@server_option
@sample_option(help="Tasks of each runner to check. By default enough to show that at most 15% are false.")
@seed_option
@click.option("--resume", is_flag=True, help="Continue the review in this folder, with the same sample.")
@private_key_option("--sign", required=False, purpose="Sign the findings with this key")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder for REVIEW.md and the signed findings.",
)
@json_option
@settings_options
def command(
    bundle: Path,
    keys: tuple[str, ...],
    weights: str | None,
    server: str | None,
    sample: int | None,
    seed: str | None,
    resume: bool,
    sign: PrivateKey | None,
    output: Path,
    as_json: bool,
    settings: Settings,
) -> int:
    """Verify a bundle, then replay a fresh sample of its passes and check who wrote their replies.

    The exit code is 0 if the result holds, 1 if it is refuted, and 2 if some link could not be checked.
    """
    with open_evidence(bundle, keys) as verification, interrupted_by_signals():
        if not verification.sealed:
            raise CannotProceed(f"{bundle} is not sealed.", "Seal it first, with benchseal seal.")
        seed = _begin(output, digest([verification.manifest_sha256, sample]), seed, resume=resume)
        if verification.problems:
            problems = tuple(map(str, verification.problems))
            is_ours = any(problem.code in REVIEWERS_OWN for problem in verification.problems)
            review = Review(
                "inconclusive" if is_ours else "refuted",
                verification.manifest_sha256,
                seed,
                problems=problems,
            )
        else:
            samples = samples_of(verification, sample, seed)
            reviewer = Reviewer(verification, settings, weights, server, seed, samples, output / WORK)
            say("\n".join(announcement(reviewer)))
            review = reviewer.review()
        blocks = list(
            review_blocks(review, verification, _again(review, verification, weights, server, sample))
        )
    write_atomically(output / REPORT, as_markdown(blocks).encode())
    if sign and not review.problems:
        _write_findings(review, sign, bundle, output)
    if as_json:
        show_json(review)
    else:
        show_blocks(blocks, markdown=False)
    say(f"Report: {output / REPORT}")
    return EXIT_CODES[review.verdict]


def _begin(output: Path, about: str, seed: str | None, *, resume: bool) -> str:
    """Give the sample's seed, which a resume keeps."""
    path = output / WORK / "review.json"
    if resume and path.exists():
        begun = decode(path.read_bytes(), _Begun)
        if begun.about != about or seed not in (None, begun.seed):
            raise CannotProceed(
                f"{output} holds the review of another bundle or sample.", "Choose another -o."
            )
        return begun.seed
    if any(output.glob("*")):
        next_step = "Add --resume to continue that review, or choose" if path.exists() else "Choose"
        raise CannotProceed(f"{output} is not empty.", f"{next_step} another -o.")
    begun = _Begun(about, seed or secrets.token_hex(8))
    write_atomically(path, encode(begun))
    return begun.seed


def _again(
    review: Review, verification: Verification, weights: str | None, server: str | None, sample: int | None
) -> str:
    """Give the command that repeats a review, without the reviewer's own paths and address."""
    words = ["benchseal", "review", verification.path.name]
    signers = [signer for signer in verification.signers if signer.trusted]
    words += ["--key", signers[0].fingerprint if signers else "PUBLISHER.pub"]
    if weights:
        words += ["--weights", Path(weights).name if Path(weights).expanduser().exists() else weights]
    if server:
        words += ["--server", "URL"]
    if sample:
        words += ["--sample", str(sample)]
    return shlex.join([*words, "--seed", review.seed, "-o", "review"])


def _write_findings(review: Review, key: PrivateKey, bundle: Path, output: Path) -> None:
    """Make the folder a collection. What a resume finds anew gets its own file, and replaces none."""
    signed = {}
    if review.replay and review.replay.count("not-replayed") < len(review.replay.findings):
        signed[f"replay-{digest(review.replay)[:12]}.json"] = sign_finding(review.replay, key)
    if review.authorship:
        signed[f"authorship-{digest(review.authorship)[:12]}.json"] = sign_finding(review.authorship, key)
    signed["keys/reviewer.pub"] = public_pem(key).encode()
    for name, data in signed.items():
        if not (output / name).exists():
            write_atomically(output / name, data)
    if bundle.is_file() and not (output / "bundle.zip").exists():
        with drafted(output / "bundle.zip") as draft:
            shutil.copyfile(bundle, draft)
    say(f"Findings signed by {fingerprint(key)}: {output}")
