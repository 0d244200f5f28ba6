"""The bundles that a site shows. A run's name and place follow from its content, never from a file's name."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlencode

from benchseal.analysis.reproduction import reproduced_bundle
from benchseal.analysis.results import Result
from benchseal.analysis.views import results_of, view_of, view_type
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.files import file_sha256
from benchseal.format.run_folder import RunnerName
from benchseal.signing.findings import Findings, read_findings
from benchseal.signing.statements import FINDING_KINDS, Timestamp
from benchseal.verifier.checks import open_evidence
from benchseal.verifier.results import Verification
from benchseal.verifier.summaries import Run
from benchseal_site.build.downloads import Download
from benchseal_site.build.kept import NOTHING_KEPT, Kept
from benchseal_site.build.signed_checks import NO_CHECKS, CheckFiles, read_timestamps
from benchseal_site.build.staging import Place
from benchseal_site.html.markup import clip
from benchseal_site.pages.section import moment

FRONT = Place("Overview", "index.html")
CHECK = Place("Check a bundle", "check.html")
COMPARE = Place("Compare", "compare/index.html")
ORDER = "run-order.txt"
"""The runs' names, oldest first. Nothing else tells a rebuild the order of the undated ones."""


def compare_address(before: str | None, after: str, work_sha256: str = "") -> str:
    """Give the address that compares two sides. The page picks what is left out."""
    chosen = {"before": before, "after": after, "work": work_sha256[:12]}
    return f"{COMPARE.path}?{urlencode({key: value for key, value in chosen.items() if value})}"


def side_name(first: "Published", runs: int) -> str:
    """Name a run, or it and all its later repeats, as a side of a comparison."""
    return f"{first.name}-all" if runs > 1 else first.name


@dataclass(frozen=True)
class Published:
    download: Download
    run: Run
    manifest_sha256: str
    created: int
    timestamp: tuple[Timestamp, Path] | None = None
    linked: Sequence["Published"] = ()
    """The site's runs that reproduce it, or that it reproduces."""

    @property
    def verification(self) -> Verification:
        return self.download.verification

    @property
    def name(self) -> str:
        return self.manifest_sha256[:12]

    @cached_property
    def label(self) -> str:
        """Its publisher's name for it. Without one, its model or suites, and the start of its hash."""
        given = self.run.manifest and self.run.manifest.name
        if given:
            return given
        views = (view_of(outcome) for outcome in self.run.runners.values())
        models = dict.fromkeys(view.model.name if view.model else view.model_name for view in views if view)
        words = [model for model in models if model] or [self.suite(one).title for one in self.run.runners]
        return f"{clip(', '.join(words), 48)} {self.name[:6]}"

    @cached_property
    def results(self) -> Sequence[Result]:
        return results_of(self.verification)

    @cached_property
    def originals(self) -> set[str]:
        """The manifests of the bundles that it says it reproduces."""
        begun = (outcome.evidence for outcome in self.run.runners.values() if outcome.evidence)
        return set(filter(None, map(reproduced_bundle, begun)))

    @property
    def folder(self) -> str:
        return f"runs/{self.name}"

    @property
    def place(self) -> Place:
        return Place(self.label, f"{self.folder}/index.html")

    @property
    def date(self) -> str:
        return moment(self.created)

    def suite(self, runner: RunnerName) -> Place:
        title = view_type(self.run.runners[runner].protocol.name).title or runner
        return Place(title, f"{self.folder}/{runner}/index.html")


def _opened(
    stack: ExitStack, bundles: Iterable[Path], keys: Sequence[str], findings: Findings, kept: Kept
) -> Iterator[Download]:
    """Open the given bundles, and then those of the old site that are not among them."""

    def download(path: Path) -> Download:
        zip_sha256 = file_sha256(path) if path.is_file() else None
        return Download(stack.enter_context(open_evidence(path, keys, findings)), zip_sha256)

    others = kept.bundles()
    for given in map(download, bundles):
        others.pop(str(given.verification.manifest_sha256)[:12], None)
        if not kept.is_dropped(given.verification.manifest_sha256):
            yield given
    for name, path in others.items():
        old = download(path)
        try:
            old.verification.raise_problems()
        except BadEvidence as error:
            advice = f"A rebuild keeps the site's runs. Add its signer's --key, or remove it: --drop {name}"
            raise BadEvidence(error.cause, advice) from None
        yield old


def _oldest_first(runs: Iterable[Published], kept: Kept) -> list[Published]:
    earlier = kept.site / ORDER
    names = earlier.read_text(errors="replace").split() if kept.files and earlier.is_file() else []
    places = {name: place for place, name in enumerate(names)}
    return sorted(
        runs, key=lambda run: (run.created, run.name if run.created else "", places.get(run.name, len(names)))
    )


def open_bundles(
    stack: ExitStack,
    bundles: Iterable[Path],
    keys: Sequence[str],
    finding_files: Iterable[Path],
    checks: CheckFiles = NO_CHECKS,
    kept: Kept = NOTHING_KEPT,
) -> tuple[list[Published], list[Download]]:
    """Verify and open bundles, without duplicates. They can be read until `stack` closes.

    Gives the runs, oldest first, and then the bundles of plain files. Undated runs keep their order in
    the old site, and new ones follow in the order given.
    """
    paths = (*finding_files, *(path for kind in FINDING_KINDS.values() for path in kept.paths(kind)))
    findings = tuple(
        finding
        for finding in read_findings(paths, keys)
        if not kept.is_dropped(finding.outcome.manifest_sha256)
    )
    runs: dict[str, Published] = {}
    own_files: dict[str | None, Download] = {}
    for download in _opened(stack, bundles, keys, findings, kept):
        found = download.verification
        path = found.path
        if found.kind == "files":
            found.raise_problems()
            own_files.setdefault(found.manifest_sha256, download)
            continue
        run = found.sound_run()
        if not (found.manifest_sha256 and run.manifest):
            raise CannotProceed(
                f"{path} is a run folder, and a site shows only sealed bundles.",
                f"Seal it first: benchseal seal {path} --key PATH -o bundle.zip",
            )
        shown = Published(download, run, found.manifest_sha256, run.manifest.created)
        if (first := runs.setdefault(shown.name, shown)).manifest_sha256 != shown.manifest_sha256:
            raise CannotProceed(
                f"{first.verification.path} and {path} differ, but would both be named {shown.name}.",
                "Build a site for each.",
            )
    known = {*own_files, *(run.manifest_sha256 for run in runs.values())}
    for finding in findings:
        if finding.outcome.manifest_sha256 not in known:
            raise BadEvidence(f"{finding.path} is about another bundle.", "Add that bundle, or leave it out.")
    ordered = _oldest_first(runs.values(), kept)
    stamps = read_timestamps(checks, kept, [run.verification for run in ordered])
    published = [
        replace(run, timestamp=stamps.get(run.manifest_sha256), linked=_linked(run, ordered))
        for run in ordered
    ]
    return published, sorted(own_files.values(), key=lambda one: str(one.verification.manifest_sha256))


def _linked(run: Published, runs: Sequence[Published]) -> list[Published]:
    return [
        other
        for other in runs
        if run.manifest_sha256 in other.originals or other.manifest_sha256 in run.originals
    ]
