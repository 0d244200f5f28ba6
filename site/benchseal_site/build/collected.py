"""What a site takes from the collections that it is built from, besides their bundles."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from benchseal.collection import KEYS, Collection, is_collection, named, stated_manifests
from benchseal.console import say
from benchseal.signing.findings import read_findings
from benchseal.verifier.results import Verification
from benchseal_site.build.downloads import Download
from benchseal_site.build.kept import Kept
from benchseal_site.build.output_folder import written_files
from benchseal_site.build.staging import Staging


def own_path(paths: Iterable[Path], name: str) -> Path | None:
    """Find a collection's `notes` or `mkdocs.yml`. A built site has only what was made of them."""
    folders = (path for path in paths if is_collection(path) and not written_files(path))
    return next((folder / name for folder in folders if (folder / name).exists()), None)


def findings_to_show(collection: Collection, kept: Kept) -> list[Path]:
    """Give the findings that are about a run of the site. A collection may hold others."""
    runs = {manifest[:12] for manifest in stated_manifests(collection.bundles)} | kept.bundles().keys()
    shown = []
    for finding in read_findings(collection.findings):
        if finding.outcome.manifest_sha256[:12] in runs:
            shown.append(Path(finding.path))
        else:
            say(f"Warning: {finding.path} is left out, since it is about none of these bundles.")
    return shown


def with_names(download: Download, names: Mapping[str, str]) -> Download:
    return replace(download, verification=named(download.verification, names))


def stage_names(bundles: Sequence[Verification], staging: Staging) -> None:
    """Keep each name with its fingerprints, so that the site is a collection with the same names."""
    fingerprints = defaultdict(set)
    for bundle in bundles:
        for signer in (*bundle.signers, *(finding.signer for finding in bundle.findings)):
            if signer.name:
                fingerprints[signer.name].add(f"{signer.fingerprint}\n")
    for name, lines in fingerprints.items():
        staging.file(f"{KEYS}/{name}.pub", "".join(sorted(lines)).encode())
