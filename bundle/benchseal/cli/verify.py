from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from benchseal.cli import DONE, NOT_DONE, UNTRUSTED, WRONG
from benchseal.cli.options import (
    EVIDENCE,
    FILE,
    authority_cert_option,
    json_option,
    public_keys_option,
    signed_options,
)
from benchseal.cli.verify_collection import check_collection, collection_lines
from benchseal.collection import gather, is_collection, require_bundles
from benchseal.console import show, show_json, table_lines
from benchseal.errors import NeedsUpgrade
from benchseal.format.claims import CLAIM_WORDS, Deviation
from benchseal.format.records import Problem
from benchseal.format.text import counted, one_line
from benchseal.report import Report, report_on
from benchseal.verifier.checks import judge, open_evidence
from benchseal.verifier.standing import Standing, standing_of
from benchseal.wording.deviations import EFFECTS, deviation_sentence
from benchseal.wording.standing import finding_lines, label, link_text, sentence, signer_text

MOST_WARNINGS = 3
"""Of one kind, without `--details`."""

EXIT_CODES = {
    "verified": DONE,
    "failed": WRONG,
    "refuted": WRONG,
    "retracted": WRONG,
    "untrusted": UNTRUSTED,
    "unsealed": UNTRUSTED,
    "unsupported": NOT_DONE,
}


@click.command("verify")
@click.argument("paths", metavar="BUNDLE...", nargs=-1, required=True, type=EVIDENCE)
@public_keys_option
@click.option(
    "--require",
    multiple=True,
    metavar="[RUNNER=]CLAIM",
    help="Fail unless the runner named has earned at least this claim, or the standing `checked`. Without a "
    "name, one runner must have earned it, and each other that or the most that it can.",
)
@signed_options
@click.option(
    "--timestamp",
    metavar="FILE.tsr",
    type=FILE,
    help="An RFC 3161 token for this bundle. It is checked offline.",
)
@authority_cert_option
@click.option(
    "--disclosed",
    multiple=True,
    type=FILE,
    help="A withheld file that the publisher has given you since.",
)
@click.option(
    "--details",
    is_flag=True,
    help="Also print what each result shows, its deviations and the withheld files.",
)
@json_option
def command(
    paths: tuple[Path, ...],
    keys: tuple[str, ...],
    require: tuple[str, ...],
    signed: list[tuple[str, Path]],
    timestamp: Path | None,
    authority_cert: Path | None,
    disclosed: tuple[Path, ...],
    details: bool,
    as_json: bool,
) -> int:
    """Check a bundle's signature and hashes, and derive its numbers and claims again from its records.

    BUNDLE is a zip, a bundle's folder, a run folder, or a collection: a folder with bundles and findings
    anywhere in it. The exit code is 0 if all verifies, 1 if something is wrong or a run is refuted or
    retracted, 2 if it could not be checked, and 3 if nothing is wrong but no key was given
    or it is not sealed.
    """
    if len(paths) > 1 or is_collection(paths[0]):
        if disclosed:
            raise click.UsageError("--disclosed takes one bundle.")
        if timestamp and not authority_cert:
            raise click.UsageError("--timestamp needs --authority-cert.")
        collection = gather(paths, every_copy=True)
        collection.findings += (path for _, path in signed)
        collection.timestamps += [timestamp] if timestamp else []
        require_bundles(collection)
        checked = check_collection(collection, keys, require, authority_cert)
        if as_json:
            show_json(checked)
        else:
            each = (line for report in checked.bundles if details for line in (*_lines(report, details), ""))
            show("\n".join(map(one_line, (*each, *collection_lines(checked)))))
        return EXIT_CODES[checked.verdict]
    with open_evidence(paths[0], keys) as found:
        report = report_on(judge(found, keys, require, signed, disclosed, timestamp, authority_cert))
    if as_json:
        show_json(report)
    else:
        show_report(report, details=details)
    if report.verdict == "unsupported":
        raise NeedsUpgrade.of(report.unsupported)
    return EXIT_CODES[report.verdict]


def show_report(report: Report, *, details: bool = False) -> None:
    """Print a report: on one screen, or with all its details. Both give every problem."""
    show("\n".join(map(one_line, _lines(report, details))))


def _lines(report: Report, details: bool) -> Iterator[str]:
    yield _verdict(report)
    yield from _bundle_lines(report, details)
    if details:
        yield from _runners_in_detail(report)
    elif report.runners:
        yield ""
        yield from _runner_rows(report)
    for name, runner in report.runners.items():
        if runner.meaning.table:
            yield from ("", f"Results of {name}:", *runner.meaning.table_lines())
    for title, items in _sections(report, details).items():
        if items:
            yield from ("", f"{title}:", *(f"  {item}" for item in items))
    if report.runners:
        yield ""
        yield _still_declared(report)
    if report.runners or report.withheld:
        yield f"Verdict: {report.verdict}." if details else f"verify --details adds {_left_out(report)}."


def _still_declared(report: Report) -> str:
    named = [runner for runner in report.runners.values() if runner.model]
    if named and all(runner.meaning.checked for runner in named):
        return "Timings are only declared. So is who wrote the replies: imported files cannot show that."
    if named and not report.authorships:
        return "Timings are only declared. So is who wrote the replies: benchseal authorship checks that."
    return "Timings and the machine are only declared."


def _verdict(report: Report) -> str:
    if report.verdict in ("refuted", "retracted"):
        why = sentence(standing_of(None, report.findings))
        return f"{report.verdict.upper()}: {report.path} is intact, but its results do not count. {why}"
    recomputed = "every number follows from the raw records"
    if any(runner.meaning.checked for runner in report.runners.values()):
        recomputed = "each verdict on the harness's numbers follows from its files"
    numbers = f", and {recomputed}" if report.kind == "run" else ""
    return {
        "verified": f"VERIFIED: {report.path} is what a key that you trust has signed{numbers}.",
        "failed": f"FAILED: {report.path} has {counted(len(report.problems), 'problem')}.",
        "untrusted": f"UNTRUSTED: {report.path} is intact{numbers}. But anyone could have signed it: "
        "give the publisher's key with --key.",
        "unsealed": f"NOT SEALED: in {report.path} {recomputed}, but nobody has signed it.",
        "unsupported": f"PARTLY CHECKED: nothing wrong was found in {report.path}, "
        "but some of it needs a newer benchseal: upgrade.",
    }[report.verdict]


def _bundle_lines(report: Report, details: bool) -> Iterator[str]:
    """Give what holds for the bundle as a whole."""
    if report.name:
        yield f"  name      {report.name}"
    for signer in report.signers:
        trust = "trusted" if signer.trusted else "not a key that you gave"
        yield f"  signer    {signer_text(signer)} ({trust})"
    if report.timestamp:
        yield f"  existed   by {report.timestamp}"
    if details and report.manifest_sha256:
        yield f"  manifest  {report.manifest_sha256} ({report.files:,} files)"
    if report.kind == "files":
        yield "  These are the publisher's own files, not a benchseal run: no number in them was checked."


def _sections(report: Report, details: bool) -> dict[str, Sequence[object]]:
    withheld = [f"{name} (SHA-256 {digest})" for name, digest in report.withheld.items()]
    disclosed = [f"{path} is {name}" for path, names in report.disclosed.items() for name in names]
    return {
        "Withheld by the publisher": withheld if details else (),
        "Disclosed, and as signed": disclosed,
        "Not checked": [f"{name}: {cause}" for name, cause in report.unsupported.items()],
        "Warnings": report.warnings if details else _first_of_each_kind(report.warnings),
        "Problems": report.problems,
    }


def _first_of_each_kind(warnings: Sequence[Problem]) -> list[str]:
    """Cut each kind of warning short by itself, so that a hundred stray files hide no other kind."""
    lines = []
    for code in dict.fromkeys(warning.code for warning in warnings):
        alike = [str(warning) for warning in warnings if warning.code == code]
        lines += alike[:MOST_WARNINGS]
        if len(alike) > MOST_WARNINGS:
            lines.append(f"and {len(alike) - MOST_WARNINGS:,} more like that")
    return lines


def _left_out(report: Report) -> str:
    deviations = _runners_by_deviation(report)
    parts = [
        "what each result shows" if report.runners else "",
        counted(len(deviations), "deviation") if deviations else "",
        counted(len(report.withheld), "withheld file") if report.withheld else "",
    ]
    *first, last = filter(None, parts)
    return f"{', '.join(first)} and {last}" if first else last


def _runner_rows(report: Report) -> Iterator[str]:
    """Give one row for each runner, and below it only what changes how its score is read."""
    rows = []
    for name, runner in report.runners.items():
        words = CLAIM_WORDS[runner.claim] if runner.status == "complete" else runner.status
        rows.append((name, f"{runner.claim} ({words})", runner.meaning.headline))
        lowering = dict.fromkeys(one.code for one in runner.deviations if one.effect == "lowering")
        remarks = [
            f"model {runner.model}, {runner.authorship}" if runner.model else "",
            runner.meaning.checked,
            f"changed from the protocol: {', '.join(lowering)}" if lowering else "",
            f"reason: {runner.summary['reason']}" if runner.summary["reason"] else "",
            f"standing: {_standing_line(runner.standing)}" if report.findings else "",
            *_finding_lines(name, report),
        ]
        rows += (("", "", remark) for remark in remarks if remark)
    return table_lines(rows)


def _runners_by_deviation(report: Report) -> dict[Deviation, list[str]]:
    found = defaultdict(list)
    for name, runner in report.runners.items():
        for deviation in runner.deviations:
            found[deviation].append(name)
    return found


def _runners_in_detail(report: Report) -> Iterator[str]:
    """Give all that is known of each runner. A deviation that several have is given once, after them."""
    shared = {one: names for one, names in _runners_by_deviation(report).items() if len(names) > 1}
    for name, runner in report.runners.items():
        meaning = runner.meaning
        yield ""
        yield f"{name}: claim {runner.claim} ({runner.status}, {runner.protocol}): {meaning.headline}"
        rows: dict[str, Sequence[object]] = {
            "reason": [runner.summary["reason"]],
            "setup": [meaning.behind],
            "machine": runner.machines,
            "shows": meaning.shows,
            "does not show": meaning.does_not_show,
            "only declared": meaning.declared,
            "deviation": [_deviation_line(one) for one in runner.deviations if one not in shared],
            "standing": [_standing_line(runner.standing)],
            "finding": list(_finding_lines(name, report)),
        }
        for title, values in rows.items():
            yield from (f"  {title:<14} {value}" for value in values if value)
    for names in dict.fromkeys(map(tuple, shared.values())):
        yield from ("", f"Deviations of {', '.join(names)}:")
        yield from (f"  {_deviation_line(one)}" for one, own in shared.items() if tuple(own) == names)


def _deviation_line(deviation: Deviation) -> str:
    return f"{deviation_sentence(deviation)} ({deviation.code}; {EFFECTS[deviation.effect]})"


def _standing_line(standing: Standing) -> str:
    if not standing.counts or not standing.links:
        return standing.level
    return f"{label(standing)} ({'; '.join(map(link_text, standing.links))})"


def _finding_lines(runner: str, report: Report) -> Iterator[str]:
    for finding in report.findings:
        trust = "a key that you trust" if finding.signer.trusted else "a key that you did not give"
        whose = "the publisher's own" if finding.by_publisher else "not the publisher's"
        yield from finding_lines(runner, finding, f"{signer_text(finding.signer)} ({trust}; {whose})")
