"""Seal runs and render their site, in an output folder that an earlier sitting may have filled."""

import filecmp
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from benchseal.cli import invoke
from benchseal.console import say
from benchseal.format.atomic import write_new
from benchseal.sealing.sealer import seal
from benchseal.signing.keys import PrivateKey, fingerprint, public_pem, trusted_fingerprints
from benchseal.verifier.checks import open_evidence


@dataclass(frozen=True)
class Publication:
    """A bundle or a public key that is replaced may have been published, so it is kept under a number."""

    out: Path
    key: PrivateKey

    @property
    def public_key(self) -> Path:
        return self.out / "signer.pub"

    @property
    def public_keys(self) -> list[Path]:
        """Those of every sitting."""
        return [self.public_key, *sorted(self.out.glob("earlier-signer-*.pub"))]

    @property
    def site(self) -> Path:
        return self.out / "site"

    def seal(self, run: Path, bundle: Path, earlier: Path) -> None:
        """Seal `run` as `bundle`. One that differs becomes `earlier`, numbered."""
        bundle.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".sealing-", dir=self.out) as folder:
            draft = Path(folder, bundle.name)
            for warning in seal(run, draft, key=self.key).warnings:
                say(f"Warning: {warning}")
            self._write_public_key()
            if bundle.exists() and not filecmp.cmp(bundle, draft, shallow=False):
                say(f"The previous bundle was renamed to {_set_aside(bundle, earlier)}.")
            draft.replace(bundle)

    def render(self, bundles: Sequence[Path], *options: str) -> int:
        """Build the site, and give that command's exit code. An earlier state of a run leaves the site."""
        words = [str(bundle.absolute()) for bundle in bundles]
        for key in self.public_keys:
            words += ["--key", str(key.absolute())]
        earlier = {*map(_manifest_sha256, (*self.out.glob("earlier-*.zip"), *self.out.glob("earlier/*.zip")))}
        if earlier:
            earlier -= {*map(_manifest_sha256, bundles)}
        for manifest in sorted(earlier):
            words += ["--superseded", manifest]
        with redirect_stdout(sys.stderr):
            return invoke(["site", *words, *options, "-o", str(self.site)])

    def _write_public_key(self) -> None:
        if self.public_key.exists():
            if fingerprint(self.key) in trusted_fingerprints([self.public_key]):
                return
            kept = _set_aside(self.public_key, self.out / "earlier-signer.pub")
            say(f"Warning: another key signed the earlier bundles. Its public half is now {kept}.")
        write_new(self.public_key, public_pem(self.key).encode())


def _set_aside(path: Path, earlier: Path) -> Path:
    earlier.parent.mkdir(exist_ok=True)
    names = (earlier.with_stem(f"{earlier.stem}-{number}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def _manifest_sha256(bundle: Path) -> str:
    with open_evidence(bundle) as opened:
        return str(opened.manifest_sha256)
