"""What a rebuild takes over from the site that it replaces: everything that someone signed."""

import filecmp
import re
import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.format.files import file_sha256
from benchseal.verifier.checks import open_evidence

AUTHORITIES = "timestamp-authorities.pem"
"""The root certificates that the site's builder gave, so that a rebuild can check the tokens again."""

_SIGNED = re.compile(r"(?:runs|files)/(?P<run>\w+)/(?P<kind>[a-z]+)-[0-9a-f]{12}\.(?:zip|json|tsr)")


@dataclass(frozen=True)
class SignedFile:
    """A bundle, a finding or a timestamp that a site offers."""

    name: str
    """Its path from the site's root."""
    run: str
    kind: str


@dataclass(frozen=True)
class Kept:
    site: Path
    files: tuple[SignedFile, ...]
    dropped: tuple[str, ...]

    def paths(self, kind: str) -> list[Path]:
        return [self.site / file.name for file in self.files if file.kind == kind]

    def bundles(self) -> dict[str, Path]:
        return {path.parent.name: path for path in self.paths("bundle")}

    def is_dropped(self, manifest_sha256: str | None) -> bool:
        return str(manifest_sha256)[:12] in self.dropped

    def complete(self, built: Path) -> None:
        """Copy each signed file that no page of the new site offers, such as a run's second timestamp."""
        for file in self.files:
            old, new = self.site / file.name, built / file.name
            if not new.exists():
                new.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(old, new)
            elif file.kind == "bundle" and _loses_a_signature(old, new):
                shutil.copyfile(old, new.with_name(f"earlier-{file_sha256(old)[:12]}.zip"))


NOTHING_KEPT = Kept(Path(), (), ())


def signed_files(names: Iterable[str]) -> list[SignedFile]:
    matches = map(_SIGNED.fullmatch, names)
    return [SignedFile(match[0], match["run"], match["kind"]) for match in matches if match]


def kept_of(site: Path, names: Iterable[str], drop: Collection[str], superseded: Collection[str]) -> Kept:
    """Choose among the files of a site. A superseded run goes only if nobody has signed anything about it."""
    files = [file for file in signed_files(names) if (site / file.name).is_file()]
    runs = sorted({file.run for file in files})
    dropped = {run[:12] for run in drop}
    for unknown in sorted(dropped.difference(runs)):
        raise CannotProceed(
            f"--drop {unknown}: {site} has no such run.", f"Its runs: {', '.join(runs) or 'none'}."
        )
    checked = {file.run for file in files if file.kind != "bundle"}
    dropped |= {run[:12] for run in superseded}.intersection(runs) - checked
    return Kept(site, tuple(file for file in files if file.run not in dropped), tuple(sorted(dropped)))


def _loses_a_signature(old: Path, new: Path) -> bool:
    if filecmp.cmp(old, new, shallow=False):
        return False
    with open_evidence(old) as before, open_evidence(new) as after:
        return not set(before.signers) <= set(after.signers)
