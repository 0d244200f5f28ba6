from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from benchseal.cli import DONE, NOT_DONE, UNTRUSTED, WRONG
from benchseal.cli.options import json_option, public_keys_option, replays_option
from benchseal.console import show, show_json
from benchseal.errors import NeedsUpgrade
from benchseal.format.deviations import EFFECTS, deviation_sentence
from benchseal.format.text import day, one_line
from benchseal.signing.statements import Replay
from benchseal.verifier.checks import check_all
from benchseal.verifier.results import Report, RunnerReport

EXIT_CODES = {
    "verified": DONE,
    "failed": WRONG,
    "untrusted": UNTRUSTED,
    "unsealed": UNTRUSTED,
    "unsupported": NOT_DONE,
}


@click.command("verify")
@click.argument("bundle", type=click.Path(exists=True, path_type=Path))
@public_keys_option
@click.option(
    "--require",
    multiple=True,
    metavar="[RUNNER=]CLAIM",
    help="Fail unless every runner, or the one named, has earned at least this claim.",
)
@replays_option
@click.option(
    "--disclosed",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A withheld file that the publisher has given you since.",
)
@json_option
def command(
    bundle: Path,
    keys: tuple[str, ...],
    require: tuple[str, ...],
    replays: tuple[Path, ...],
    disclosed: tuple[Path, ...],
    as_json: bool,
) -> int:
    """Check a bundle's signature and hashes, and derive its numbers and claims again from its records.

    BUNDLE is a zip, a bundle's folder, or a run folder. The exit code is 0 if it verifies, 1 if something is
    wrong, 2 if it could not be checked, and 3 if nothing is wrong but no key was given or it is not sealed.
    """
    report = check_all(bundle, keys, require, replays, disclosed)
    if as_json:
        show_json(report)
    else:
        show_report(report)
    if report.verdict == "unsupported":
        raise NeedsUpgrade.of(report.unsupported)
    return EXIT_CODES[report.verdict]


def show_report(report: Report) -> None:
    show("\n".join(map(one_line, _lines(report))))


def _lines(report: Report) -> Iterator[str]:
    yield _verdict(report)
    for signer in report.signers:
        trust = "trusted" if signer.trusted else "not a key that you gave"
        yield f"  signer    {signer.fingerprint} ({trust})"
    if report.manifest_sha256:
        yield f"  manifest  {report.manifest_sha256} ({report.files:,} files)"
    if report.kind == "files":
        yield "  These are the publisher's own files, not a benchseal run: no number in them was checked."
    for name, runner in report.runners.items():
        yield ""
        yield from _runner(name, runner, report.replays)
    withheld = [f"{name} (SHA-256 {digest})" for name, digest in report.withheld.items()]
    disclosed = [f"{path} is {name}" for path, names in report.disclosed.items() for name in names]
    sections = {
        "Withheld by the publisher": withheld,
        "Disclosed, and as signed": disclosed,
        "Not checked": [f"{name}: {cause}" for name, cause in report.unsupported.items()],
        "Warnings": report.warnings,
        "Problems": report.problems,
    }
    for title, items in sections.items():
        if items:
            yield from ("", f"{title}:", *(f"  {item}" for item in items))
    if report.runners:
        yield ""
        yield "No check proves that a named model wrote an answer, or that a timing is true."
        yield f"Verdict: {report.verdict}."


def _verdict(report: Report) -> str:
    count = len(report.problems)
    recomputed = "every number follows from the raw records"
    numbers = f", and {recomputed}" if report.kind == "run" else ""
    return {
        "verified": f"VERIFIED: {report.path} is what a key that you trust has signed{numbers}.",
        "failed": f"FAILED: {report.path} has {count} problem{'s' * (count != 1)}.",
        "untrusted": f"UNTRUSTED: {report.path} is intact{numbers}. But anyone could have signed it: "
        "give the publisher's key with --key.",
        "unsealed": f"NOT SEALED: in {report.path} {recomputed}, but nobody has signed it.",
        "unsupported": f"PARTLY CHECKED: nothing wrong was found in {report.path}, "
        "but some of it needs a newer benchseal: upgrade.",
    }[report.verdict]


def _runner(name: str, runner: RunnerReport, replays: Sequence[Replay]) -> Iterator[str]:
    meaning = runner.meaning
    yield f"{name}: claim {runner.claim} ({runner.status}, {runner.protocol}): {meaning.headline}"
    rows: dict[str, Sequence[object]] = {
        "reason": [runner.summary["reason"]],
        "setup": [meaning.behind],
        "machine": runner.machines,
        "shows": meaning.shows,
        "does not show": meaning.does_not_show,
        "only declared": meaning.declared,
        "deviation": [
            f"{deviation_sentence(one)} ({one.code}; {EFFECTS[one.effect]})" for one in runner.deviations
        ],
        "replayed": list(_replays(name, replays)),
    }
    for label, values in rows.items():
        yield from (f"  {label:<14} {value}" for value in values if value)


def _replays(runner: str, replays: Sequence[Replay]) -> Iterator[str]:
    by_others = False
    for replay in replays:
        outcome = replay.outcome
        counts = Counter(finding.verdict for finding in outcome.findings if finding.runner == runner)
        if counts["agreed"] or counts["disagreed"]:
            by_others |= not replay.by_publisher
            sample = f" (a sample of {outcome.sample})" if outcome.sample is not None else ""
            yield (
                f"{counts['agreed']} agreed, {counts['disagreed']} disagreed, {counts['not-replayed']} not "
                f"replayed{sample}; by {replay.who}, on {outcome.machine}, {day(outcome.replayed)}"
            )
    if not by_others:
        yield "by nobody else, as far as the replay files given show"
