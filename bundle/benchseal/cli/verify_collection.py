"""`verify` of several bundles: each with the findings and timestamps that lie anywhere beside it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from benchseal.cli.cores import on_all_cores
from benchseal.collection import Collection, named
from benchseal.console import table_lines
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.records import Problem, Record
from benchseal.format.text import counted, printable
from benchseal.report import Report, report_on
from benchseal.signing.findings import Findings, read_finding
from benchseal.signing.keys import trusted_fingerprints
from benchseal.verifier.checks import judge, open_evidence, requirement
from benchseal.verifier.results import Verdict, Verification
from benchseal.verifier.standing import standing_of
from benchseal.wording.standing import label, sentence

if TYPE_CHECKING:
    from benchseal.signing.timestamps import Tokens

WORST_FIRST: tuple[Verdict, ...] = (
    *("failed", "refuted", "retracted"),
    *("unsupported", "untrusted", "unsealed", "verified"),
)


class CollectionReport(Record, frozen=True):
    verdict: Verdict
    """The worst of its bundles', or `failed` if it has a problem of its own."""
    bundles: tuple[Report, ...]
    problems: tuple[Problem, ...]
    """Those of no one bundle, such as a file that could not be checked at all."""
    warnings: tuple[Problem, ...]


@dataclass(frozen=True)
class _Checker:
    keys: Sequence[str]
    require: Sequence[str]
    findings: Findings
    names: Mapping[str, str]
    tokens: "Tokens | None"

    def __call__(self, bundle: Path) -> tuple[Report | Problem, list[Path]]:
        """Give a bundle's report, or why it cannot be opened; and the tokens that are about it."""
        try:
            with open_evidence(bundle, self.keys, self.findings) as opened:
                required = [text for text in self.require if _applies(text, opened)]
                report = report_on(judge(named(opened, self.names), self.keys, required))
                if self.tokens is None or opened.problems or not opened.sealed:
                    return report, []
                stamp, causes = self.tokens.earliest(opened.stamped_bytes())
        except CannotProceed as error:
            return Problem("unreadable", str(bundle), error.cause), []
        # Nobody asked for these tokens, so one by an authority that the reader does not trust is no problem.
        doubts = (
            printable(Problem("timestamp", str(path), cause)) for path, cause in causes.items() if cause
        )
        return replace(report, timestamp=stamp and stamp[0], warnings=(*report.warnings, *doubts)), list(
            causes
        )


def _applies(text: str, verification: Verification) -> bool:
    """In a collection of many benchmarks, `RUNNER=CLAIM` is asked of the bundles that have that runner."""
    runner, _ = requirement(text)
    return runner is None or runner in verification.outcomes


def check_collection(
    collection: Collection, keys: Sequence[str], require: Sequence[str], authority_cert: Path | None
) -> CollectionReport:
    """Check every bundle. One that cannot be opened, or a damaged finding, does not stop the rest."""
    required = {text: requirement(text)[0] for text in require}
    trusted = trusted_fingerprints(keys)
    findings, problems = [], []
    for path in collection.findings:
        try:
            findings.append(read_finding(path, trusted))
        except BadEvidence as error:
            problems.append(Problem("finding", str(path), error.cause))
    tokens = None
    if collection.timestamps:
        from benchseal.signing.timestamps import Tokens, read_certificates

        tokens = Tokens(collection.timestamps, read_certificates(authority_cert) if authority_cert else [])
    checker = _Checker(sorted(trusted), require, tuple(findings), collection.names, tokens)
    checked = on_all_cores(checker, collection.bundles)
    reports = tuple(report for report, _ in checked if isinstance(report, Report))
    problems += (problem for problem, _ in checked if isinstance(problem, Problem))

    for text, runner in required.items():
        if runner and not any(runner in report.runners for report in reports):
            problems.append(
                Problem("requirement", f"--require {text}", f"is not met: no bundle has {runner}")
            )

    manifests = {report.manifest_sha256 for report in reports}
    strays = [finding.path for finding in findings if finding.outcome.manifest_sha256 not in manifests]
    strays += map(str, sorted(set(collection.timestamps) - {token for _, own in checked for token in own}))
    warnings = (Problem("stray", path, "is about none of these bundles") for path in strays)
    verdicts = [report.verdict for report in reports]
    verdict = "failed" if problems else min(verdicts, key=WORST_FIRST.index)
    return CollectionReport(
        verdict, reports, tuple(map(printable, problems)), tuple(map(printable, warnings))
    )


def collection_lines(collection: CollectionReport) -> Iterator[str]:
    """Give the count of each verdict, a row for each result, and then all that is wrong."""
    counts = Counter(report.verdict for report in collection.bundles)
    tally = ", ".join(
        f"{counts[verdict]:,} {verdict}" for verdict in reversed(WORST_FIRST) if counts[verdict]
    )
    broken = f"; {counted(len(collection.problems), 'other problem')}" if collection.problems else ""
    bundles = counted(len(collection.bundles), "bundle")
    yield f"{collection.verdict.upper()}: of {bundles}, {tally or 'none'}{broken}."
    if counts["untrusted"]:
        yield "Anyone could have signed an untrusted one: give the publishers' keys with --key."
    yield ""
    header = ("Verdict", "Bundle", "Signer", "Standing", "Result")
    yield from table_lines([header, *(row for report in collection.bundles for row in _rows(report))])
    problems = list(map(str, collection.problems))
    warnings = list(map(str, collection.warnings))
    for report in collection.bundles:
        if report.verdict in ("refuted", "retracted"):
            problems.append(f"{report.path}: {sentence(standing_of(None, report.findings))}")
        problems += (f"{report.path}: {problem}" for problem in report.problems)
        warnings += (f"{report.path}: {name}: {cause}" for name, cause in report.unsupported.items())
        if report.warnings:
            more = f" (and {len(report.warnings) - 1:,} more)" if report.warnings[1:] else ""
            warnings.append(f"{report.path}: {report.warnings[0]}{more}")
    for title, lines in (("Warnings", warnings), ("Problems", problems)):
        if lines:
            yield from ("", f"{title}:", *(f"  {line}" for line in lines))


def _rows(report: Report) -> Iterator[tuple[str, ...]]:
    signers = ", ".join(dict.fromkeys(signer.name or signer.fingerprint[:15] for signer in report.signers))
    start: tuple[str, ...] = (report.verdict, report.path, signers)
    if not report.runners:
        yield *start, "", "the publisher's own files" if report.kind == "files" else ""
    for name, runner in report.runners.items():
        yield *start, label(runner.standing), f"{name}, {runner.claim}: {runner.meaning.headline}"
        start = ("", "", "")
