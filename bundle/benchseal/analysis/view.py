"""What a protocol's results look like to `compare`, `history`, `rank`, `show`, `export` and the site."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from benchseal.analysis.blocks import some
from benchseal.analysis.records import Details, Paired
from benchseal.analysis.transcripts import Conversation, Part, attached
from benchseal.format.claims import Summary
from benchseal.format.evidence import Evidence
from benchseal.format.records import Record, plain
from benchseal.protocols.shared.model import TRANSCRIPT, ModelIdentity, concurrency_of
from benchseal.protocols.shared.rates import ALPHA
from benchseal.verifier.links import ONLY_DECLARED

EvidenceT = TypeVar("EvidenceT", bound=Evidence[Any, Any, Any], covariant=True)
SummaryT = TypeVar("SummaryT", bound=Summary, covariant=True)

NAMED_BY_FILES = "The model is as the imported files name it. Who wrote their replies cannot be checked."

FACTORS = ("protocol", "model", "machine", "software", "inputs")
Setup = dict[str, dict[str, object]]
"""For each of the `FACTORS`, its plain values by name."""


@dataclass(frozen=True)
class Score:
    """One score of the finished tasks."""

    name: str
    values: Mapping[str, bool | float]
    is_verdict: bool = True
    """Whether each value is passed or failed, and not a number."""
    lower_is_better: bool = False
    gates: bool = True
    """Whether a drop in it is a regression."""
    suite: str | None = None
    """Its name in a history. None leaves it out."""

    @property
    def kind(self) -> tuple[str, bool, bool]:
        """Two runs have the same score only if its name, type and direction are the same."""
        return self.name, self.is_verdict, self.lower_is_better


@dataclass(frozen=True)
class Benchmark:
    """A run's entry in one table of a ranking: its model's own scores, and the work that gave them."""

    suite: str
    title: str
    scores: Sequence[Score]
    """The main one first."""
    work: object
    """Plain values that are equal for two runs only if they had the same tasks, scored in the same way."""
    units: Sequence[str]
    """The finished units that gave the scores."""
    time_ms: int
    """0 if it is not known."""
    cost_microusd: int | None
    about: str = ""
    """Which tasks these are, in words."""
    is_check: bool = False
    """Whether it runs reference solutions, and so scores the machine and no model."""
    stated_differs: str = ""
    """Which of these scores another harness states otherwise, with both values."""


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
    """One runner's results. Each protocol has a subclass, as `VIEW` in its module of `views/`."""

    evidence: EvidenceT
    summary: SummaryT

    title: ClassVar[str | None] = None
    """For a heading. Without one, it is the runner's name."""
    factor_of: ClassVar[Mapping[str, str | None]] = {}
    """The factor of each field of the plan's spec, where it is not `protocol`. None only selects tasks."""
    details_key: ClassVar[str | None] = None
    """The key of `details` in a comparison's JSON."""
    files: ClassVar[Mapping[str, Callable[[Any], bytes]]] = {}
    """By the name of a format, what `export` calls with a view to get one file."""
    folders: ClassVar[Mapping[str, Callable[[Any, Path], Mapping[Path, int]]]] = {}
    """The same for a format that fills a folder. It gives each file's number of rows."""
    any_loss_regresses: ClassVar[bool] = False
    """Whether each task must keep passing. Otherwise the tasks are a sample, and a drop is tested."""
    failure_files: ClassVar[Mapping[str, str]] = {}
    """The attachments that `compare` quotes for a lost task, with their titles."""

    @abstractmethod
    def scores(self) -> Sequence[Score]:
        """Give the scores, the main one first."""

    def scores_beside(self, other: Self) -> Sequence[Score]:
        """Give the scores as they are paired with `other`'s: by default, as they are."""
        return self.scores()

    @property
    def suite(self) -> str:
        """Results are compared only with those of the same suite."""
        return self.evidence.runner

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
    def is_test_double(self) -> bool:
        return self.model is not None and self.model.test_double

    @property
    def concurrency(self) -> int:
        """The most tasks that were put to the model at once. Above 1, timings are not comparable."""
        return concurrency_of(self.evidence)

    def benchmarks(self) -> Sequence[Benchmark]:
        """Give what is ranked: by default, all scores in one table with the runs that had the same inputs."""
        units, times = self.units_by_task(), self.time_ms()
        benchmark = Benchmark(
            suite=self.suite,
            title=self.title or self.suite,
            scores=self.scores(),
            work=[sorted(units), self.setup(self)["inputs"]],
            units=list(units.values()),
            time_ms=sum(times.values()),
            cost_microusd=self.cost_microusd(times.keys()),
        )
        return (benchmark,)

    def task_rows(self) -> Iterator[TaskRow]:
        """List the finished tasks, each with its main score as its verdict and the others as its detail."""
        main, *others = self.scores()
        times = self.time_ms()
        for task in self.units_by_task():
            is_verdict = main.is_verdict and task in main.values
            verdict = value_text(main, task)
            yield TaskRow(
                task=task,
                passed=bool(main.values[task]) if is_verdict else None,
                verdict=verdict if main.is_verdict else f"{main.name}: {verdict}",
                detail=", ".join(f"{score.name}: {value_text(score, task)}" for score in others),
                time_ms=times.get(task, 0),
            )

    def task_parts(self, task: str) -> Iterator[Part]:
        """Give what happened in one of `task_rows`: by default, its conversation and its attachments."""
        entry = self.evidence.units[self.units_by_task()[task]]
        yield from Conversation(self.evidence, entry).parts()
        yield from (attached(self.evidence, entry, name) for name in entry.attachments if name != TRANSCRIPT)

    def time_ms(self) -> Mapping[str, int]:
        """Give each task's time."""
        return {unit: entry.duration_ms for unit, entry in self.evidence.units.items()}

    def wall_ms(self) -> int:
        """Give the time of all scored work."""
        return sum(entry.duration_ms for entry in self.evidence.units.values())

    def cost_microusd(self, tasks: Collection[str]) -> int | None:
        """Give what these tasks cost, or None without prices."""
        return None

    def cluster_of(self, task: str) -> str | None:
        """Name the group of tasks that tend to pass or fail together with this one."""
        return None

    def units_by_task(self) -> Mapping[str, str]:
        """Give the finished unit that decided each task."""
        return {unit: unit for unit in self.evidence.units}

    def content_of(self, task: str) -> str | None:
        """Give the hash of a task's content, if its id alone does not say which task it is."""
        return None

    def task_diff_sha256(self, task: str) -> str | None:
        """Give the hash of what a task changed, if the protocol records one."""
        return None

    def setup(self, other: Self) -> Setup:
        """Give all that could cause a difference from `other`, apart from the choice of tasks."""
        shared = {"model": "model", "device": "machine", "sandbox": "software"}
        found: Setup = {factor: {} for factor in FACTORS}
        for name, value in plain(self.evidence.plan.spec).items():
            if name == "model" and value:
                del value["prices"]
            factor = {**shared, **self.factor_of}.get(name, "protocol")
            if factor:
                found[factor][name] = value
        if self.concurrency > 1:
            found["protocol"]["concurrency"] = self.concurrency
        found["protocol"]["name"] = self.evidence.plan.protocol
        found["inputs"]["hash of"] = self.evidence.plan.inputs

        machines = self.evidence.machines
        processes = [self.evidence.processes[entry.process] for entry in self.evidence.units.values()]
        found["machine"]["hardware"] = each(machines)
        found["software"]["system"] = each(f"{one.os}, kernel {one.kernel}" for one in machines)
        found["software"]["driver"] = each(gpu.driver for one in machines for gpu in one.gpus)
        found["software"]["benchseal"] = each(
            f"{p.benchseal_version} {p.benchseal_sha256[:12]}" for p in processes
        )
        return found

    def details(self, after: Self) -> Details | None:
        """Give the differences that scores leave out."""
        return None

    def regressions(self, scores: Sequence[Paired], details: Details | None) -> Iterator[str]:
        """Apply the gate's rule to the scores that gate: by default, any significant change for the worse."""
        for score in scores:
            if self.any_loss_regresses:
                if score.lost:
                    yield f"lost {some(score.lost)}"
            elif score.is_worse and score.p_value < ALPHA:
                moved = "rose" if score.lower_is_better else "fell"
                yield f"{score.score} {moved} from {score.totals(' to ')}"

    def doubts(self, scores: Sequence[Paired], details: Details | None) -> Iterator[tuple[str, str]]:
        """Name each score that has neither regressed nor clearly held, and say why."""
        for score in scores:
            if score.doubt and not self.any_loss_regresses:
                yield score.score, score.doubt

    def definitions(self, other: Self) -> Mapping[str, object]:
        """Give what each task asks. By default it is the input that has the id of the task's unit."""
        groups = (group for group in self.setup(other)["inputs"].values() if isinstance(group, dict))
        inputs = {name: value for group in groups for name, value in group.items()}
        return {task: inputs.get(unit) for task, unit in self.units_by_task().items()}

    def terms(self, other: Self) -> Mapping[str, object]:
        """Give, by name, the plain values that must be equal for two runs to be the same work at all."""
        return {"mock-model": self.is_test_double}


AnyView = View[Evidence[Any, Any, Any], Summary]


def value_text(score: Score, task: str) -> str:
    if task not in score.values:
        return "not scored"
    if score.is_verdict:
        return "passed" if score.values[task] else "failed"
    return f"{score.values[task]:.4g}"


def each(values: Iterable[object]) -> str:
    """Join the distinct values, in a fixed order."""
    return "; ".join(sorted(set(map(str, values))))
