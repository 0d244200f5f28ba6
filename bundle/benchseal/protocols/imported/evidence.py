"""From the sealed originals to scored items, and from those to the summary."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from benchseal.errors import BadEvidence
from benchseal.format.claims import Deviation, Summary
from benchseal.format.evidence import Evidence, Original, conclude, original_path
from benchseal.format.files import Files
from benchseal.format.provenance import Machine
from benchseal.format.records import Count, Instant, Problem, Record, Sha256, digest
from benchseal.format.run_folder import PLAN, Entry
from benchseal.protocols.imported import formats
from benchseal.protocols.imported.format import Reader, Transcript
from benchseal.protocols.imported.originals import Originals
from benchseal.protocols.imported.results import Number, Results, Task
from benchseal.protocols.imported.table import Columns
from benchseal.protocols.items import LARGEST, Item, ScoreType, Tally


class Redaction(Record, frozen=True):
    """What the importer says it took out of one file. Only a holder of the original can check it."""

    original_sha256: Sha256
    secrets: Count
    places: tuple[str, ...]
    """Of the first few."""


class ImportedSpec(Record, frozen=True):
    format: str
    files: Annotated[dict[str, Sha256], msgspec.Meta(min_length=1)]
    """As they are sealed, by their names in `originals/`."""
    redacted: dict[str, Redaction]
    columns: Columns | None
    """For a table."""
    model_name: str | None
    """As the user gave it, in place of what the files say."""
    date: Instant | None
    """The same for the day on which the benchmark ran."""
    benchmark: str | None = None
    """As the user gave it for a table, in place of the file's name."""

    def arguments(self, originals: Originals) -> tuple[object, ...]:
        """What the format's functions take."""
        if self.format != "table":
            return (originals,)
        if self.columns is None:
            raise BadEvidence("A table cannot be read without the names of its columns.")
        return originals, self.columns


class TaskSummary(Record, frozen=True):
    samples: Count
    planned: Count | None
    complete: bool
    scores: dict[str, Tally]


class ImportedSummary(Summary, frozen=True):
    format: str | None = None
    version: str | None = None
    model_name: str | None = None
    started: Instant | None = None
    tasks: dict[str, TaskSummary] = msgspec.field(default_factory=dict)
    numbers: tuple[Number, ...] = ()


StoredEvidence = Evidence[ImportedSpec, Item, None]


@dataclass(frozen=True)
class SealedOriginals:
    """The files that the plan names and that are not withheld."""

    files: Files
    names: Mapping[str, str]
    """Each file's path in the run."""

    def size(self, name: str) -> int:
        return self.files.size(self.names[name]) if self.names[name] in self.files.names else 0

    def chunks(self, name: str) -> Iterator[bytes]:
        if self.names[name] in self.files.withheld:
            return iter([b"[withheld by the publisher]"])
        return self.files.chunks(self.names[name])


@dataclass(frozen=True)
class ImportedEvidence(StoredEvidence):
    """Its units are the samples. They exist only in memory, and have no time and no process."""

    results: Results
    types: Mapping[str, Mapping[str, ScoreType]]
    """Of each task's scores."""
    cleared: tuple[Number, ...] = ()
    """What an older protocol was signed as saying `differs` of, and today's rules do not."""

    @property
    def finished(self) -> bool:
        return bool(self.units) and all(task.complete for task in self.results.tasks)

    @property
    def planned(self) -> int:
        if self.finished:
            return len(self.units)
        return sum(max(task.planned or 0, len(task.samples)) for task in self.results.tasks)

    @property
    def machines(self) -> list[Machine]:
        return []

    @property
    def model_name(self) -> str | None:
        return self.plan.spec.model_name or self.results.model

    @property
    def started(self) -> int | None:
        return self.plan.spec.date or self.results.started

    def record_path(self, entry: Entry[Any]) -> str:
        return f"{self.runner}/{PLAN}"

    @property
    def benchmark(self) -> str | None:
        """The name of the task that has none of its own."""
        return self.plan.spec.benchmark or self.results.benchmark

    def transcripts(self) -> Iterator[Transcript]:
        """Read each attempt at each sample from the originals, for display."""
        spec = self.plan.spec
        return formats.format_named(spec.format).transcripts(*spec.arguments(_sealed(self)))


def with_samples(evidence: StoredEvidence) -> ImportedEvidence:
    """Give evidence its own type. All that a protocol's functions get has been through `derive_units`."""
    assert isinstance(evidence, ImportedEvidence)
    return evidence


def within(task: str, name: str) -> str:
    """Name a sample or a score of a task: `gsm8k/12`, or just `12` where there is only one benchmark."""
    return f"{task}/{name}" if task else name


def listed_originals(spec: ImportedSpec) -> dict[str, Original]:
    return {
        name: Original(sha256, is_needed=not formats.is_for_display(spec.format, name))
        for name, sha256 in spec.files.items()
    }


def _sealed(evidence: StoredEvidence) -> SealedOriginals:
    paths = {name: original_path(evidence.runner, name) for name in evidence.plan.spec.files}
    return SealedOriginals(evidence.files, paths)


def _types(task: Task) -> dict[str, ScoreType]:
    """A score is a verdict if every sample has 0 or 1, and 1 is the better."""
    types = {}
    for name in task.scores:
        values = {sample.scores[name] for sample in task.samples if name in sample.scores}
        if any(abs(value) > LARGEST for value in values):
            raise BadEvidence(f"A sample's {within(task.name, name)} is beyond the limit of {LARGEST:g}.")
        lower_is_better = name in task.lower_is_better
        is_verdict = values <= {0, 1} and not lower_is_better
        types[name] = ScoreType("verdict" if is_verdict else "number", lower_is_better)
    return types


def derive_units(stored: StoredEvidence, read: Reader | None = None) -> ImportedEvidence:
    """Read the originals, by today's rules unless `read` has others, and make each sample a unit."""
    spec = stored.plan.spec
    read = read or formats.format_named(spec.format).read
    results = formats.joined(read(*spec.arguments(_sealed(stored))))
    types = {task.name: _types(task) for task in results.tasks}
    # In place of a process, so that the same sample in two imports is not taken for one record.
    origin = digest(spec)[:16]
    units: dict[str, Entry[Item]] = {}
    inputs = {}
    for task in results.tasks:
        kinds = types[task.name]
        for sample in task.samples:
            unit = within(task.name, sample.id)
            if unit in units:
                raise BadEvidence(
                    f"Two samples are called {unit}.", "Import their tasks as runs of their own."
                )
            scores = {
                name: bool(value) if kinds[name].is_verdict else value
                for name, value in sample.scores.items()
            }
            units[unit] = Entry(unit, origin, 0, 0, {}, Item(dict(scores)))
            if sample.content:
                inputs[unit] = sample.content
    plan = msgspec.structs.replace(stored.plan, units=tuple(units), inputs=inputs)
    fields: dict[str, Any] = {
        **vars(stored),
        "plan": plan,
        "units": units,
        "results": results,
        "types": types,
    }
    return ImportedEvidence(**fields)


def check(evidence: StoredEvidence) -> Iterator[Problem]:
    spec = evidence.plan.spec
    if not spec.redacted.keys() <= spec.files.keys():
        yield evidence.contradiction("records a redaction in a file that it does not list")
    if evidence.journal or evidence.notes or evidence.plan.deviations:
        yield evidence.contradiction("is of an import, which has no journal, notes or deviations of its own")


def _deviations(evidence: ImportedEvidence) -> Iterator[Deviation]:
    redacted = evidence.plan.spec.redacted
    if redacted:
        yield Deviation("redacted", "noted", "0", str(len(redacted)))
    differing = sum(number.verdict == "differs" for number in evidence.results.numbers)
    if differing:
        yield Deviation("stated-differs", "noted", "0", str(differing))


def _task_summary(task: Task, types: Mapping[str, ScoreType]) -> TaskSummary:
    tallies = {}
    for name, kind in types.items():
        values = [sample.scores[name] for sample in task.samples if name in sample.scores]
        tallies[name] = Tally(len(values), values.count(1) if kind.is_verdict else None)
    return TaskSummary(len(task.samples), task.planned, task.complete, tallies)


def summarise(stored: StoredEvidence) -> ImportedSummary:
    evidence = with_samples(stored)
    results = evidence.results
    is_trial = results.is_subset or results.is_mock
    return ImportedSummary(
        **conclude(evidence, "smoke" if is_trial else "executed", deviations=_deviations(evidence)),
        format=evidence.plan.spec.format,
        version=results.version,
        model_name=evidence.model_name,
        started=evidence.started,
        tasks={task.name: _task_summary(task, evidence.types[task.name]) for task in results.tasks},
        numbers=tuple(results.numbers),
    )
