"""Seal a run that may have been sealed before."""

import filecmp
from itertools import count
from pathlib import Path

from benchseal.console import say
from benchseal.format.run_folder import WORK
from benchseal.sealing.sealer import seal
from benchseal.signing.keys import PrivateKey


def seal_keeping_earlier(run: Path, bundle: Path, key: PrivateKey, earlier: Path) -> None:
    """Seal `run` as `bundle`. One that differs may have been published, so it becomes `earlier`, numbered."""
    draft = run.parent / f"{WORK}.zip"
    draft.unlink(missing_ok=True)
    for warning in seal(run, draft, key=key).warnings:
        say(f"Warning: {warning}")
    if bundle.exists() and not filecmp.cmp(bundle, draft, shallow=False):
        earlier.parent.mkdir(exist_ok=True)
        names = (earlier.with_stem(f"{earlier.stem}-{number}") for number in count(1))
        kept = bundle.rename(next(name for name in names if not name.exists()))
        say(f"The previous bundle was renamed to {kept}.")
    bundle.parent.mkdir(exist_ok=True)
    draft.replace(bundle)
