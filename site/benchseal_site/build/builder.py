"""From bundles to a site: verify each, stage its pages, and run MkDocs."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from benchseal.collection import KEYS, gather, names_in
from benchseal.errors import CannotProceed
from benchseal.format.records import Record
from benchseal.format.text import one_line
from benchseal.sealing.leaks import holds_a_key_in_its_settings, secrets_in_settings
from benchseal.verifier.results import Verification
from benchseal_site.build.collected import findings_to_show, stage_names, with_names
from benchseal_site.build.commentary import KEPT_NOTES, stage_commentary
from benchseal_site.build.kept import kept_of
from benchseal_site.build.output_folder import check_replaceable, replacing, written_files
from benchseal_site.build.published import Published, open_bundles
from benchseal_site.build.ready_pages import Navigation
from benchseal_site.build.run_mkdocs import run_mkdocs
from benchseal_site.build.signed_checks import NO_CHECKS, CheckFiles, stage_authorities
from benchseal_site.build.staging import Place, Staging
from benchseal_site.build.style import Style
from benchseal_site.pages.check import stage_check_page
from benchseal_site.pages.comparisons import stage_comparisons
from benchseal_site.pages.front import stage_front_page
from benchseal_site.pages.history import stage_history
from benchseal_site.pages.own_files import stage_own_files
from benchseal_site.pages.run import stage_run
from benchseal_site.pages.shown import comparable


class Built(Record, frozen=True):
    index: str
    pages: int
    trusted: bool
    runs: dict[str, str]
    """The page of each bundle, by the SHA-256 of its manifest."""
    bytes: int
    dropped: tuple[str, ...]
    """The runs that the replaced site had, and this one lacks."""
    with_keys: tuple[str, ...]
    """The runs whose settings or commands hold a key. No page shows it, but their bundles do."""


def build_site(
    paths: Sequence[Path],
    keys: Sequence[str],
    findings: Sequence[Path],
    style: Style,
    output: Path,
    checks: CheckFiles = NO_CHECKS,
    drop: Sequence[str] = (),
    superseded: Sequence[str] = (),
) -> Built:
    """Verify bundles and collections, and render them into `output`, with all that is signed there already.

    If one does not verify, nothing is written.
    """
    collection = gather(paths, keys, without=output)
    checks = replace(checks, found=collection.timestamps)
    inputs = [*collection.bundles, *findings, *checks.timestamps]
    check_replaceable(output, [*inputs, *filter(None, [style.notes])])
    before = written_files(output)
    kept = kept_of(output, before, drop, superseded)
    with ExitStack() as stack:
        findings = [*findings, *findings_to_show(collection, kept)]
        runs, own_files = open_bundles(stack, collection.bundles, keys, findings, checks, kept)
        names = names_in(output / KEYS) | collection.names
        runs = [replace(run, download=with_names(run.download, names)) for run in runs]
        own_files = [with_names(download, names) for download in own_files]
        every = [run.verification for run in runs] + [one.verification for one in own_files]
        if not every:
            raise CannotProceed(
                f"{output} would have no run.", "Give a bundle, or a folder with bundles in it."
            )
        trusted = all(found.trusted for found in every)
        scratch, built = stack.enter_context(replacing(output, before))
        secrets = [secret for run in runs for secret in secrets_in_settings(run.run)]
        staging = Staging(scratch, secrets, site_url=style.settings.get("site_url"))
        with_keys = tuple(run.name for run in runs if holds_a_key_in_its_settings(run.run))
        stage_authorities(checks, kept, staging)
        stage_names(every, staging)
        # Without notes of its own, a rebuild keeps those of the site that it replaces.
        notes_folder = style.notes or output / KEPT_NOTES
        notes = stage_commentary(notes_folder, staging) if style.notes or notes_folder.is_dir() else []
        others = {str(one.verification.manifest_sha256): stage_own_files(one, staging) for one in own_files}
        navigation = _stage(runs, every, list(others.values()), staging) + (
            [{"Commentary": notes}] if notes else []
        )
        run_mkdocs(staging, style, navigation, built, trusted=trusted)
        kept.complete(built)
    pages = {run.manifest_sha256: run.place.path for run in runs}
    pages |= {manifest: place.path for manifest, place in others.items()}
    index = one_line(str(output / "index.html"))
    size = sum((output / name).stat().st_size for name in written_files(output))
    return Built(index, len(staging.pages) + len(notes), trusted, pages, size, kept.dropped, with_keys)


def _stage(
    runs: Sequence[Published], every: Sequence[Verification], others: Sequence[Place], staging: Staging
) -> Navigation:
    def entries(*places: Place) -> Navigation:
        return [{place.title: place.source} for place in places]

    groups = comparable(runs)
    compared = {shown.published.name for group in groups for shown in group}
    names = {run.name for run in runs}
    for run in runs:
        stage_run(run, staging, names, has_like=run.name in compared)
    several = [stage_comparisons(groups, staging), stage_history(groups, staging)] if groups else []
    # Every page repeats the menu, so with the runs in it the site would grow with their square.
    return entries(stage_front_page(runs, every, others, staging), *several, stage_check_page(staging))
