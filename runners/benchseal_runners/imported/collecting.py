"""Add each evaluation in a folder of logs to a collection, as a sealed bundle, and each only once."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Literal

import msgspec

from benchseal.collection import gather, is_collection
from benchseal.errors import BenchsealError, CannotProceed
from benchseal.format.atomic import drafted
from benchseal.format.claims import Claim
from benchseal.format.files import file_sha256
from benchseal.format.records import MAX_RECORD_BYTES, Record, digest
from benchseal.format.run_folder import PLAN
from benchseal.format.text import one_line
from benchseal.protocols.imported.evidence import ImportedSpec
from benchseal.protocols.imported.formats import FORMATS
from benchseal.protocols.imported.table import column_name
from benchseal.sealing.sealer import seal
from benchseal.signing.keys import PrivateKey
from benchseal.wording.imported import describe
from benchseal_runners.imported.finding import DiskFiles, Evaluation, File, evaluation_of, search
from benchseal_runners.imported.importer import RUNNER, Choices, Imported, no_verdict, write_run

_PLAN = f"data/{RUNNER}/{PLAN}"


class Added(Record, frozen=True):
    source: str
    """The evaluation's results file, or its folder."""
    status: Literal["added", "present", "failed"]
    bundle: str | None = None
    headline: str | None = None
    claim: Claim | None = None
    differs: bool = False
    warnings: tuple[str, ...] = ()
    error: str | None = None


class _Plan(msgspec.Struct):
    spec: ImportedSpec


def evaluations_in(paths: Sequence[Path], choices: Choices) -> tuple[list[list[File]], list[Path]]:
    """The files of each evaluation, and those that are not read."""
    with no_verdict():
        searched = search(paths, is_one=False)
    choices.check_fit({file.format for file in searched.files})
    return searched.groups(), searched.not_read


def add_each(
    groups: Sequence[list[File]], folder: Path, key: PrivateKey, choices: Choices
) -> Iterator[Added]:
    """One evaluation that cannot be imported does not stop the others."""
    collection = _Collection(folder, key, choices)
    for files in groups:
        head = files[0]
        source = one_line(str(head.root if head.sample_folder else head.path))
        try:
            for evaluation in _by_model(evaluation_of(files)):
                yield collection.add(evaluation, source)
        except BenchsealError as error:
            yield Added(source, "failed", error=f"{error.cause}\n{error.next_step}".strip())


def _by_model(evaluation: Evaluation) -> list[Evaluation]:
    format, files = evaluation
    split = FORMATS[format].split
    if split is None:
        return [evaluation]
    return [
        Evaluation(format, DiskFiles({name: files.names[name] for name in names})) for names in split(files)
    ]


class _Collection:
    def __init__(self, folder: Path, key: PrivateKey, choices: Choices) -> None:
        if folder.is_dir() and not is_collection(folder):
            raise CannotProceed(f"{folder} is a run or a bundle.", "Give --into a folder that holds bundles.")
        self._folder = folder
        self._key = key
        self._choices = choices
        self._by_originals: dict[str, list[tuple[Path, ImportedSpec]]] = defaultdict(list)
        for bundle, plan in _plans(folder):
            with suppress(msgspec.DecodeError):
                self._note(bundle, msgspec.json.decode(plan, type=_Plan).spec)

    def _note(self, bundle: Path, spec: ImportedSpec) -> None:
        redacted = {name: redaction.original_sha256 for name, redaction in spec.redacted.items()}
        self._by_originals[_identity(spec.format, spec.files | redacted)].append((bundle, spec))

    def _has_choices(self, spec: ImportedSpec) -> bool:
        """The same files are added again only to say something else of them, such as another model."""
        choices = self._choices
        pairs: list[tuple[object, object]] = [(choices.model, spec.model_name), (choices.date, spec.date)]
        if spec.columns:
            pairs.append((choices.task, spec.benchmark))
            pairs.append((column_name(choices.id or ""), spec.columns.id))
            pairs.append((tuple(dict.fromkeys(map(column_name, choices.scores))), spec.columns.scores))
        return all(not given or given == stored for given, stored in pairs)

    def add(self, evaluation: Evaluation, source: str) -> Added:
        hashes = {name: file_sha256(path) for name, path in evaluation.files.names.items()}
        for bundle, spec in self._by_originals[_identity(evaluation.format, hashes)]:
            if self._has_choices(spec):
                return Added(source, "present", one_line(str(bundle)))
        with tempfile.TemporaryDirectory(prefix="benchseal-import-") as scratch:
            done = write_run(evaluation, Path(scratch, "run"), self._choices)
            meaning = describe(done.evidence, done.summary)
            sealed = seal(Path(scratch, "run"), Path(scratch, "run.zip"), key=self._key)
            bundle = self._folder / _file_name(done, sealed.manifest_sha256)
            with drafted(bundle) as draft:
                shutil.copyfile(Path(scratch, "run.zip"), draft)
        self._note(bundle, done.evidence.plan.spec)
        warnings = tuple(map(str, sealed.warnings))
        if done.summary.model_name is None:
            warnings += ("The files name no model. To name it, import them alone with --model.",)
        headline = f"{done.summary.model_name or 'an unnamed model'}: {meaning.headline}"
        return Added(
            source,
            "added",
            one_line(str(bundle)),
            headline,
            done.summary.claim,
            bool(meaning.differs),
            warnings,
        )


def _identity(format: str, hashes: dict[str, str]) -> str:
    """A log that was renamed is the same log. A table is not: two models can have the same scores."""
    is_one_log = len(hashes) == 1 and format != "table"
    return digest(list(hashes.values()) if is_one_log else hashes)


def _plans(folder: Path) -> Iterator[tuple[Path, bytes]]:
    """The plan of each imported bundle. Nothing is verified, since a plan only spares an import."""
    for bundle in gather([folder]).bundles if folder.is_dir() else ():
        if bundle.is_dir():
            yield from ((bundle, plan.read_bytes()) for plan in bundle.rglob(_PLAN))
            continue
        with suppress(zipfile.BadZipFile, zlib.error, NotImplementedError), zipfile.ZipFile(bundle) as packed:
            for entry in packed.infolist():
                if entry.filename.endswith(_PLAN) and entry.file_size <= MAX_RECORD_BYTES:
                    yield bundle, packed.read(entry)


def _file_name(done: Imported, manifest_sha256: str) -> str:
    evidence = done.evidence
    results = evidence.results
    benchmark = (
        evidence.benchmark
        or next(iter(results.groups), "")
        or next((task.name for task in results.tasks), "")
    )
    # Only the end of a model's name: the rest can be a path on the publisher's machine.
    model = PureWindowsPath(evidence.model_name or "").name
    words = re.findall(
        r"[a-z0-9]+(?:\.[a-z0-9]+)*", f"{benchmark or evidence.plan.spec.format} {model}".lower()
    )
    return f"{'-'.join(words)[:80]}-{manifest_sha256[:12]}.zip".lstrip("-")
