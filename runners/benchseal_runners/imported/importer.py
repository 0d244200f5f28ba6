"""Write another harness's files as a run folder. It appears whole or not at all."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from benchseal.bag.names import name_problems
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.atomic import drafted, refuse_to_overwrite
from benchseal.format.evidence import Evidence, original_path
from benchseal.format.files import FolderFiles, file_sha256
from benchseal.format.records import encode
from benchseal.format.run_folder import FORMAT, PLAN, RUN, SUMMARY, Plan, RunManifest, RunName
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
from benchseal_runners.imported.finding import DiskFiles, Evaluation, search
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
    task: str | None = None

    def check_fit(self, formats: Collection[str]) -> None:
        for option, text in (("--name", self.name), ("--task", self.task)):
            try:
                msgspec.convert(text, RunName | None)
            except (msgspec.ValidationError, UnicodeError):
                raise CannotProceed(f"{option} must be one line of text, of at most 64 characters.") from None
        if "table" not in formats and (self.id or self.scores or self.task):
            raise CannotProceed(
                f"--id, --score and --task are for your own CSV or JSON Lines, but this is {min(formats)}."
            )


@dataclass(frozen=True)
class Imported:
    evidence: ImportedEvidence
    summary: ImportedSummary
    unused_columns: Sequence[str]
    """A table's columns of numbers that were not taken as scores."""
    not_read: Sequence[Path] = ()


def import_results(paths: Sequence[Path], run: Path, choices: Choices) -> Imported:
    """Copy the results in `paths` into the new run folder `run`, and recompute their numbers."""
    if not (run.is_dir() and not any(run.iterdir())):
        refuse_to_overwrite(run, "Remove it, or choose another --out.")
    with no_verdict():
        searched = search(paths)
        evaluation = searched.one_evaluation()
        choices.check_fit([evaluation.format])
        with drafted(run.absolute()) as draft:
            return replace(write_run(evaluation, draft, choices), not_read=searched.not_read)


@contextmanager
def no_verdict() -> Iterator[None]:
    """A file that cannot be read is no verdict on the numbers in it."""
    try:
        yield
    except BadEvidence as error:
        raise CannotProceed(error.cause, error.next_step) from None


def write_run(evaluation: Evaluation, run: Path, choices: Choices) -> Imported:
    format, sources = evaluation
    for problem in name_problems(sources.names):
        raise CannotProceed(f"{problem}.", "Rename it.")
    columns, benchmark = None, None
    unused: list[str] = []
    if format == "table":
        columns, unused = choose_columns(sources, choices.id, choices.scores)
        benchmark = choices.task
    # All that follows reads the copies, so a harness that is still writing cannot get past a check.
    copies = _copy(sources, run)
    redacted = _remove_secrets(copies, columns, choices.redact)
    hashes = {name: file_sha256(path) for name, path in copies.names.items()}
    spec = ImportedSpec(format, hashes, redacted, columns, choices.model, choices.date, benchmark)
    plan = Plan(PROTOCOL.name, spec, units=(), inputs={}, carried={}, layers={}, deviations=())
    evidence = derive_units(Evidence(RUNNER, plan, {}, (), (), {}, {}, {}, FolderFiles(run)))
    if benchmark and evidence.results.benchmark is None:
        raise CannotProceed(
            "--task names one table, but these rows have tasks of their own, by a column or by their files.",
            "Leave it out, or import each file alone.",
        )
    summary = summarise(evidence)
    (run / RUNNER / PLAN).write_bytes(encode(plan))
    (run / RUNNER / SUMMARY).write_bytes(encode(summary))
    manifest = RunManifest(FORMAT, summary.started or 0, (RUNNER,), choices.name)
    (run / RUN).write_bytes(encode(manifest))
    return Imported(evidence, summary, unused)


def _copy(sources: DiskFiles, run: Path) -> DiskFiles:
    copies = {name: run / original_path(RUNNER, name) for name in sources.names}
    for name, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sources.names[name], copy)
    return DiskFiles(copies)


def _remove_secrets(copies: DiskFiles, columns: Columns | None, redact: bool) -> dict[str, Redaction]:
    """Refuse files that hold secrets or, with `redact`, replace them by copies without."""
    scanner = LogSecrets(copies, api_keys(copies, columns) if columns else ())
    found = {name: secrets for name in copies.names if (secrets := list(scanner.secrets(name)))}
    if found and not redact:
        raise _refusal([secret for secrets in found.values() for secret in secrets])
    redactions = {}
    for name, secrets in found.items():
        places = tuple(secret.place for secret in secrets[:LISTED])
        redactions[name] = Redaction(file_sha256(copies.names[name]), len(secrets), places)
        with drafted(copies.names[name], replace=True) as draft, draft.open("wb") as file:
            scanner.write_redacted(name, file)
    return redactions


def _refusal(secrets: Sequence[Secret]) -> CannotProceed:
    lines = ["Nothing was imported. These files hold secrets:", *(f"  {one}" for one in secrets[:LISTED])]
    if len(secrets) > LISTED:
        lines.append(f"  and {len(secrets) - LISTED:,} more")
    advice = (
        "Add --redact to import copies without them. If the files were ever shared, replace the keys too."
    )
    return CannotProceed("\n".join(lines), advice)
