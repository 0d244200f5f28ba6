"""How a protocol's records become results, and what `show` and `export` make of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from benchseal.analysis.results import Result, Task
from benchseal.analysis.scores import Cause, Score
from benchseal.analysis.speed import speed_of
from benchseal.analysis.tolerances import Tolerance
from benchseal.analysis.transcripts import Conversation, Part, attached
from benchseal.format.claims import Summary
from benchseal.format.evidence import Evidence
from benchseal.format.records import Record, digest, plain
from benchseal.format.run_folder import Opened, Started
from benchseal.protocols.shared.model import TRANSCRIPT, ModelIdentity, ServerUse, concurrency_of
from benchseal.protocols.shared.model_use import task_use
from benchseal.protocols.shared.replies import exchanges_with_bodies

EvidenceT = TypeVar("EvidenceT", bound=Evidence[Any, Any, Any], covariant=True)
SummaryT = TypeVar("SummaryT", bound=Summary, covariant=True)

ONLY_DECLARED = "Who wrote the replies is only declared here: see benchseal authorship."
NAMED_BY_FILES = "The model is as the imported files name it. Who wrote their replies cannot be checked."

_FACTORS = {"model": "model", "device": "machine", "sandbox": "software", "sampling_seed": None}


class TaskRow(Record, frozen=True):
    """One finished task, as `show` lists it."""

    task: str
    passed: bool | None
    """None if its main score is a number, or if it has none."""
    verdict: str
    detail: str
    time_ms: int
    is_check: bool = False


@dataclass(frozen=True)
class View(ABC, Generic[EvidenceT, SummaryT]):
    """One runner's records. Each protocol has a subclass, as `VIEW` in its module of `views/`."""

    evidence: EvidenceT
    summary: SummaryT

    title: ClassVar[str | None] = None
    """For a heading. Without one, it is the runner's name."""
    factor_of: ClassVar[Mapping[str, str | None]] = {}
    """The factor of each field of the plan's spec, where it is not `protocol`. None is for no setting."""
    files: ClassVar[Mapping[str, Callable[[Any], bytes]]] = {}
    """By the name of a format, what `export` calls with a view to get one file."""
    folders: ClassVar[Mapping[str, Callable[[Any, Path], Mapping[Path, int]]]] = {}
    """The same for a format that fills a folder. It gives each file's number of rows."""

    @classmethod
    def is_reproducible(cls) -> bool:
        return cls.tolerance is not View.tolerance

    @abstractmethod
    def scores(self) -> Sequence[Score]:
        """Give the scores of the finished tasks, the main one first."""

    def units_by_task(self) -> Mapping[str, str]:
        """Give the finished unit that decided each task."""
        return {unit: unit for unit in self.evidence.units}

    def task(self, name: str, unit: str) -> Task:
        """Describe a finished task. By default it asks the input with its id, and takes its unit's time."""
        entry = self.evidence.units[unit]
        content = {"its input": self.evidence.plan.inputs.get(name)}
        asked = list(exchanges_with_bodies(self.evidence, entry)) if self.model else []
        use = task_use(self.model, (exchange for exchange, _ in asked)) if self.model and asked else None
        speed = speed_of((exchange, bodies.response if bodies else None) for exchange, bodies in asked)
        return Task(unit, content, time_ms=entry.duration_ms, use=use, speed=speed)

    def terms(self) -> dict[str, object]:
        """Give the values that must be equal for two runs to be the same work at all."""
        return {"mock-model": self.model is not None and self.model.test_double}

    def settings(self) -> dict[str, object]:
        """Give all that could cause a difference between runs of like work, as `FACTOR.NAME`."""
        evidence = self.evidence
        settings: dict[str, object] = {}
        for name, value in plain(evidence.plan.spec).items():
            if name == "model" and value:
                value.pop("served", None)
                del value["prices"]
            factor = {**_FACTORS, **self.factor_of}.get(name, "protocol")
            if factor:
                settings[f"{factor}.{name}"] = value
        machines = evidence.machines
        processes = [evidence.processes[entry.process] for entry in evidence.units.values()]
        return settings | {
            "protocol.concurrency": self.concurrency if self.concurrency > 1 else None,
            "protocol.name": evidence.plan.protocol,
            "layers": {name: layer.sha256 for name, layer in evidence.plan.layers.items()},
            "machine.jobs": self.jobs if self.jobs > self.concurrency else 1,
            "machine.hardware": each(machines),
            "software.system": each(f"{machine.os}, kernel {machine.kernel}" for machine in machines),
            "software.driver": each(gpu.driver for machine in machines for gpu in machine.gpus),
            "software.benchseal": each(f"{p.benchseal_version} {p.benchseal_sha256[:12]}" for p in processes),
        }

    def tolerance(self, score: Score) -> Tolerance | None:
        """Say how far a reproduction's score may lie from this run's. None: it decides nothing."""
        return None

    def contradictions(self, again: Self) -> Iterable[str]:
        """Give the causes, other than a score, for which a reproduction differs from this run."""
        return ()

    def benchmarks(self, whole: Result) -> Sequence[Result]:
        """Turn the result of all tasks and scores into one for each benchmark: by default, just that."""
        return (whole,)

    def results(self, outline: Result) -> Sequence[Result]:
        """Fill in a result that so far holds only what the run's summary says."""
        evidence = self.evidence
        settings = flattened(self.settings())
        inputs = {name: settings.pop(name) for name in list(settings) if name.startswith("inputs.")}
        deviations = (deviation for deviation in self.summary.deviations if deviation.effect == "lowering")
        progress = f"after {len(evidence.units):,} of {evidence.planned:,} units"
        whole = replace(
            outline,
            unfinished=None if evidence.finished else progress,
            scores=self.scores() or outline.scores,
            tasks=self.tasks,
            terms=self.terms(),
            settings=settings,
            task_settings=inputs,
            layers=evidence.plan.layers,
            lowered_by={deviation.code: deviation.actual for deviation in deviations},
            model=self.model_name,
            authorship_note=self.authorship_note,
            wall_ms=self.wall_ms({task.unit for task in self.tasks.values()}),
            jobs=self.jobs,
            servers=[note.result for note in evidence.notes if isinstance(note.result, ServerUse)],
            records_sha256=digest([evidence.plan, evidence.units]),
        )
        return self.benchmarks(whole) or (whole,)

    @cached_property
    def tasks(self) -> Mapping[str, Task]:
        return {name: self.task(name, unit) for name, unit in self.units_by_task().items()}

    @property
    def model(self) -> ModelIdentity | None:
        model = getattr(self.evidence.plan.spec, "model", None)
        return model if isinstance(model, ModelIdentity) else None

    @property
    def model_name(self) -> str | None:
        """The model as it stands beside its scores."""
        return str(self.model) if self.model else None

    @property
    def authorship_note(self) -> str | None:
        """The line that goes under a model's scores, where no signed check is given."""
        if self.model:
            return ONLY_DECLARED
        return NAMED_BY_FILES if self.model_name else None

    @property
    def concurrency(self) -> int:
        """The most tasks that were put to the model at once. Above 1, timings are not comparable."""
        return concurrency_of(self.evidence)

    @cached_property
    def jobs(self) -> int:
        """The most tasks that any sitting was to run at once. A cluster's show only in their times."""
        sittings = (
            event.conditions.get("jobs", "") for event in self.evidence.journal if isinstance(event, Opened)
        )
        stated = [int(jobs) for jobs in sittings if jobs.isdecimal() and len(jobs) < 9]
        wall_ms = self.wall_ms(self.evidence.units)
        busy_ms = sum(entry.duration_ms for entry in self.evidence.units.values())
        return max(1, self.concurrency, *stated, round(busy_ms / wall_ms) if wall_ms else 1)

    def wall_ms(self, units: Collection[str]) -> int:
        """Add up, for each sitting, the time from the first of these units' start to the last one's end."""
        sitting, starts = 0, {}
        for event in self.evidence.journal:
            if isinstance(event, Opened):
                sitting += 1
            elif isinstance(event, Started) and event.unit in units:
                starts[event.unit] = sitting, event.at
        spans: dict[int, tuple[int, int]] = {}
        for unit, (sitting, start) in starts.items():
            end = start + self.evidence.units[unit].duration_ms
            first, last = spans.get(sitting, (start, end))
            spans[sitting] = min(first, start), max(last, end)
        # A unit that was taken from an earlier run has no start here, so the whole time is not known.
        return sum(last - first for first, last in spans.values()) if len(starts) == len(units) else 0

    def task_rows(self) -> Iterator[TaskRow]:
        """List the finished tasks, each with its main score as its verdict and the others as its detail."""
        scores = [score for score in self.scores() if not score.is_part]
        named = {score.name: score for score in scores}
        return (task_row(name, named, task.time_ms) for name, task in self.tasks.items())

    def task_parts(self, task: str) -> Iterator[Part]:
        """Give what happened in one of `task_rows`: by default, its conversation and its attachments."""
        entry = self.evidence.units[self.units_by_task()[task]]
        yield from Conversation(self.evidence, entry).parts()
        yield from (attached(self.evidence, entry, name) for name in entry.attachments if name != TRANSCRIPT)


AnyView = View[Evidence[Any, Any, Any], Summary]


def task_row(task: str, scores: Mapping[str, Score], time_ms: int) -> TaskRow:
    """List one task. The scores, of which the main one is first, go by the names that they have here."""
    (name, main), *others = scores.items()
    return TaskRow(
        task=task,
        passed=bool(main.values[task]) if main.is_verdict and task in main.values else None,
        verdict=main.value_text(task) if main.is_verdict else f"{name}: {main.value_text(task)}",
        detail=", ".join(f"{other}: {score.value_text(task)}" for other, score in others),
        time_ms=time_ms,
    )


def score_of(
    name: str, values: Mapping[str, bool | float | None], causes: Mapping[str, Cause | None], **rest: Any
) -> Score:
    """Make a score from the value of each task that should have one, and from why some got no answer."""
    scored = {task: value for task, value in values.items() if value is not None}
    unanswered = {task: causes.get(task) or "unscored" for task in values if task not in scored}
    unanswered |= {task: cause for task in scored if (cause := causes.get(task))}
    return Score(name, scored, unanswered=unanswered, **rest)


def flattened(values: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """Give nested values by their dotted names, without those that are None."""
    flat: dict[str, object] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{name}.")
        elif value is not None:
            flat[f"{prefix}{name}"] = value
    return flat


def each(values: Iterable[object]) -> str:
    """Join the distinct values, in a fixed order."""
    return "; ".join(sorted(set(map(str, values))))
