"""From bundles to a site: verify each, stage its pages, and run MkDocs."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from benchseal.format.records import Record
from benchseal.format.text import day, one_line
from benchseal_site.build.commentary import stage_commentary
from benchseal_site.build.output_folder import check_replaceable, replacing
from benchseal_site.build.published import Published, open_bundles
from benchseal_site.build.ready_pages import Navigation
from benchseal_site.build.run_mkdocs import run_mkdocs
from benchseal_site.build.staging import Place, Staging
from benchseal_site.build.style import Style
from benchseal_site.pages.check import stage_check_page
from benchseal_site.pages.comparisons import stage_comparisons
from benchseal_site.pages.front import stage_front_page
from benchseal_site.pages.run import stage_run


class Built(Record, frozen=True):
    index: str
    pages: int
    trusted: bool
    runs: dict[str, str]
    """The page of each bundle, by the SHA-256 of its manifest."""


def build_site(
    bundles: Sequence[Path], keys: Sequence[str], replays: Sequence[Path], style: Style, output: Path
) -> Built:
    """Verify the bundles, and render them into `output`. If one does not verify, nothing is written."""
    check_replaceable(output, [*bundles, *replays, *filter(None, [style.notes])])
    with ExitStack() as stack:
        runs = open_bundles(stack, bundles, keys, replays)
        trusted = all(run.verification.trusted for run in runs)
        scratch, built = stack.enter_context(replacing(output))
        staging = Staging(scratch)
        notes = stage_commentary(style.notes, staging) if style.notes else []
        navigation = _stage(runs, staging) + ([{"Commentary": notes}] if notes else [])
        run_mkdocs(staging, style, navigation, built, trusted=trusted)
    pages = {run.manifest_sha256: run.place.path for run in runs}
    return Built(one_line(str(output / "index.html")), len(staging.pages) + len(notes), trusted, pages)


def _stage(runs: Sequence[Published], staging: Staging) -> Navigation:
    def entries(*places: Place) -> Navigation:
        return [{place.title: place.source} for place in places]

    navigation = entries(
        stage_front_page(runs, staging), *stage_comparisons(runs, staging), stage_check_page(staging)
    )
    for run in reversed(runs):
        navigation.append(
            {
                f"{day(run.created)} {run.name}": [
                    {"Summary": run.place.source},
                    *entries(*stage_run(run, staging)),
                ]
            }
        )
    return navigation
