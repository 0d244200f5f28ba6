"""`verify` of several bundles: each with the findings and timestamps that lie anywhere beside it."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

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
from benchseal.verifier.checks import check_token, judge, open_evidence, requirement
from benchseal.verifier.results import Verdict, Verification
from benchseal.verifier.standing import standing_of
from benchseal.wording.standing import label, sentence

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
    tokens: Mapping[Path, bytes]
    authority_cert: Path | None

    def __call__(self, bundle: Path) -> tuple[Report | Problem, list[Path]]:
        """Give a bundle's report, or why it cannot be opened; and the tokens that are about it."""
        try:
            with open_evidence(bundle, self.keys, self.findings) as opened:
                verification = named(opened, self.names)
                required = [text for text in self.require if _applies(text, verification)]
                report = report_on(judge(verification, self.keys, required))
                tokens = self._tokens_of(verification)
                return self._stamped(report, verification, tokens), tokens
        except CannotProceed as error:
            return Problem("unreadable", str(bundle), error.cause), []

    def _tokens_of(self, verification: Verification) -> list[Path]:
        """A token holds the hash of what it stamps."""
        if verification.problems or not verification.sealed or not self.tokens:
            return []
        stamped = verification.stamped_bytes()
        digests = [hashlib.new(name, stamped).digest() for name in ("sha256", "sha384", "sha512")]
        return [path for path, token in self.tokens.items() if any(digest in token for digest in digests)]

    def _stamped(self, report: Report, verification: Verification, tokens: Iterable[Path]) -> Report:
        """Add the earliest timestamp. One by an authority that the reader does not trust is a warning."""
        stamps, warnings = [], list(report.warnings)
        for token in tokens:
            if self.authority_cert is None:
                warnings.append(Problem("timestamp", str(token), "is not checked without --authority-cert"))
                continue
            try:
                stamps.append(check_token(verification, token, self.authority_cert))
            except BadEvidence as error:
                warnings.append(Problem("timestamp", str(token), error.cause))
        earliest = min(stamps, key=lambda stamp: stamp.time, default=None)
        return replace(report, timestamp=earliest, warnings=tuple(map(printable, warnings)))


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
    tokens = {path: path.read_bytes() for path in collection.timestamps}
    checker = _Checker(sorted(trusted), require, tuple(findings), collection.names, tokens, authority_cert)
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
    strays += map(str, sorted(tokens.keys() - {token for _, own in checked for token in own}))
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
        result = f"{name}, {runner.claim}: {runner.meaning.headline}" if runner.standing.counts else name
        yield *start, label(runner.standing), result
        start = ("", "", "")
