"""Write another harness's files as a run folder. It appears whole or not at all."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchseal.bag.names import name_problems
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.evidence import Evidence, original_path
from benchseal.format.files import FolderFiles, file_sha256
from benchseal.format.records import encode
from benchseal.format.run_folder import PLAN, RUN, SUMMARY, Plan, RunManifest, RunName, format_for
from benchseal.protocols.imported import PROTOCOL
from benchseal.protocols.imported.evidence import (
    ImportedEvidence,
    ImportedSpec,
    ImportedSummary,
    Redaction,
    derive_units,
    summarise,
)
from benchseal.protocols.imported.table import Columns
from benchseal_runners.imported.columns import api_keys, choose_columns
from benchseal_runners.imported.finding import DiskFiles, find
from benchseal_runners.imported.secrets import LogSecrets, Secret

RUNNER = "imported"
LISTED = 10


@dataclass(frozen=True)
class Choices:
    """What the user adds to the files."""

    redact: bool = False
    id: str | None = None
    scores: Sequence[str] = ()
    model: str | None = None
    date: int | None = None
    name: str | None = None


@dataclass(frozen=True)
class Imported:
    evidence: ImportedEvidence
    summary: ImportedSummary
    unused_columns: Sequence[str]
    """A table's columns of numbers that were not taken as scores."""


def import_results(paths: Sequence[Path], run: Path, choices: Choices) -> Imported:
    """Copy the results in `paths` into the new run folder `run`, and recompute their numbers."""
    if run.exists() and not (run.is_dir() and not any(run.iterdir())):
        raise CannotProceed(f"{run} exists, and is never overwritten.", "Remove it, or choose another --out.")
    try:
        msgspec.convert(choices.name, RunName | None)
    except (msgspec.ValidationError, UnicodeError):
        raise CannotProceed("--name must be one line of text, of at most 64 characters.") from None
    try:
        return _import(paths, run.absolute(), choices)
    except BadEvidence as error:
        # A file that cannot be read is no verdict on the numbers in it.
        raise CannotProceed(error.cause, error.next_step) from None


def _import(paths: Sequence[Path], run: Path, choices: Choices) -> Imported:
    format, sources = find(paths)
    for problem in name_problems(sources.names):
        raise CannotProceed(f"{problem}.", "Rename it.")
    columns = None
    unused: list[str] = []
    if format == "table":
        columns, unused = choose_columns(sources, choices.id, choices.scores)
    elif choices.id or choices.scores:
        raise CannotProceed(f"--id and --score are for your own CSV or JSON Lines, but this is {format}.")

    run.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".importing-", dir=run.parent) as scratch:
        draft = Path(scratch, "run")
        # All that follows reads the copies, so a harness that is still writing cannot get past a check.
        copies = _copy(sources, draft)
        redacted = _remove_secrets(copies, columns, Path(scratch, "redacted"), choices.redact)
        hashes = {name: file_sha256(path) for name, path in copies.names.items()}
        spec = ImportedSpec(format, hashes, redacted, columns, choices.model, choices.date)
        plan = Plan(PROTOCOL.name, spec, units=(), inputs={}, carried={}, layers={}, deviations=())
        evidence = derive_units(Evidence(RUNNER, plan, {}, (), (), {}, {}, {}, FolderFiles(draft)))
        summary = summarise(evidence)
        (draft / RUNNER / PLAN).write_bytes(encode(plan))
        (draft / RUNNER / SUMMARY).write_bytes(encode(summary))
        manifest = RunManifest(format_for([RUNNER]), summary.started or 0, (RUNNER,), choices.name)
        (draft / RUN).write_bytes(encode(manifest))
        if run.exists():
            run.rmdir()
        draft.rename(run)
    return Imported(evidence, summary, unused)


def _copy(sources: DiskFiles, run: Path) -> DiskFiles:
    copies = {name: run / original_path(RUNNER, name) for name in sources.names}
    for name, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sources.names[name], copy)
    return DiskFiles(copies)


def _remove_secrets(
    copies: DiskFiles, columns: Columns | None, scratch: Path, redact: bool
) -> dict[str, Redaction]:
    """Refuse files that hold secrets or, with `redact`, replace them by copies without."""
    scanner = LogSecrets(copies, api_keys(copies, columns) if columns else ())
    found = {name: secrets for name in copies.names if (secrets := list(scanner.secrets(name)))}
    if found and not redact:
        raise _refusal([secret for secrets in found.values() for secret in secrets])
    redactions = {}
    for name, secrets in found.items():
        places = tuple(secret.place for secret in secrets[:LISTED])
        redactions[name] = Redaction(file_sha256(copies.names[name]), len(secrets), places)
        with scratch.open("wb") as file:
            scanner.write_redacted(name, file)
        scratch.replace(copies.names[name])
    return redactions


def _refusal(secrets: Sequence[Secret]) -> CannotProceed:
    lines = ["Nothing was imported. These files hold secrets:", *(f"  {one}" for one in secrets[:LISTED])]
    if len(secrets) > LISTED:
        lines.append(f"  and {len(secrets) - LISTED:,} more")
    advice = (
        "Add --redact to import copies without them. If the files were ever shared, replace the keys too."
    )
    return CannotProceed("\n".join(lines), advice)
