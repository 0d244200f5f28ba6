"""Run, seal and render, in an output folder that an earlier sitting may have filled."""

import filecmp
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import click

from benchseal.cli import invoke, load_command
from benchseal.console import say
from benchseal.format.atomic import refuse_to_overwrite, write_new
from benchseal.format.run_folder import RUN
from benchseal.sealing.sealer import seal
from benchseal.signing.keys import PrivateKey, fingerprint, public_pem, trusted_fingerprints
from benchseal.verifier.checks import open_evidence
from benchseal_runners.api import Runner
from benchseal_runners.commands.default_key import default_key
from benchseal_runners.commands.run import RunnerStatus, statuses_of
from benchseal_runners.engine.pipeline import run_pipeline

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for run/, bundle.zip, signer.pub and site/.  [default: a new one under out/]",
)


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

    def run_and_seal(
        self, runners: Sequence[Runner], run: Path, bundle: Path, earlier: Path, **options: Any
    ) -> dict[str, RunnerStatus]:
        """Do a run, and seal it however it ended. The options are those of `run_pipeline`."""
        statuses = statuses_of(run_pipeline(run, runners, **options)) if runners else {}
        self._seal(run, bundle, earlier)
        return statuses

    def _seal(self, run: Path, bundle: Path, earlier: Path) -> None:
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

    def render(self, bundles: Sequence[Path]) -> int:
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
            return invoke(["site", *words, "-o", str(self.site)])

    def _write_public_key(self) -> None:
        if self.public_key.exists():
            if fingerprint(self.key) in trusted_fingerprints([self.public_key]):
                return
            kept = _set_aside(self.public_key, self.out / "earlier-signer.pub")
            say(f"Warning: another key signed the earlier bundles. Its public half is now {kept}.")
        write_new(self.public_key, public_pem(self.key).encode())


@dataclass(frozen=True)
class OneRun(Publication):
    """The output of `all` and `reproduce`."""

    @classmethod
    def start(cls, out: Path, key: PrivateKey | None) -> "OneRun":
        output = cls(out, key or default_key())
        say(f"Signing key: {fingerprint(output.key)}\nResults go to {out}")
        return output

    @property
    def bundle(self) -> Path:
        return self.out / "bundle.zip"

    def produce(self, runners: Sequence[Runner], **options: bool) -> dict[str, RunnerStatus]:
        return self.run_and_seal(runners, self.out / "run", self.bundle, self.out / "earlier.zip", **options)

    def paths(self, *, is_rendered: bool) -> dict[str, str | None]:
        """As `--json` gives them."""
        paths = {"run": self.out / "run", "bundle": self.bundle, "public_key": self.public_key}
        index = str(self.site / "index.html") if is_rendered else None
        return {**{name: str(path) for name, path in paths.items()}, "site": index}


def output_folder(out: Path | None, *, resume: bool) -> Path:
    """Choose the folder of one run, and refuse now what would otherwise fail after a night's work."""
    if resume and out is None:
        raise click.UsageError("--resume needs the run's --out.")
    out = out or Path("out", datetime.now().strftime("%Y-%m-%d-%H%M%S"))
    if not (out / "run" / RUN).exists():
        for name in ("bundle.zip", "signer.pub", "site"):
            refuse_to_overwrite(out / name, "Choose another --out.")
    load_command("site")
    return out


def _set_aside(path: Path, earlier: Path) -> Path:
    earlier.parent.mkdir(exist_ok=True)
    names = (earlier.with_stem(f"{earlier.stem}-{number}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def _manifest_sha256(bundle: Path) -> str:
    with open_evidence(bundle) as opened:
        return str(opened.manifest_sha256)
