"""`course-v1` and `course-v2`: a user's own training scripts, run unchanged.

Nothing about them is pinned here, so the most that a course earns is `executed`.
"""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

import msgspec

from benchseal.format.evidence import Evidence, Protocol, conclude
from benchseal.format.records import Count, Problem, Record, Sha256, digest
from benchseal.format.run_folder import Entry, Started
from benchseal.protocols.mnist.conditions import (
    earned,
    passed,
    unmet_by_cuda_memory,
    unmet_by_exit_code,
    unmet_by_matrix,
    unmet_by_metrics,
)
from benchseal.protocols.mnist.records import (
    Device,
    LessonResult,
    Metrics,
    MnistSummary,
    Seed,
    UnmetCondition,
    unit_id,
)

NAME = "course-v2"
IN_MNIST = "course-v1"
"""Only in the folder of the runner `mnist`, as `mnist.course` has it, and without rules for metrics."""

DataRoute = Literal["real", "synthetic", "none", "undeclared"]
RunIn = Literal["course", "lesson"]


class MetricRule(Record, frozen=True, omit_defaults=True):
    """How one metric is read and judged. From version 2."""

    printed: str | None = None
    """The text that its value follows in the script's output. Without it, it is in the metrics file."""
    floor: float | None = None
    ceiling: float | None = None
    """A run whose last value lies beyond either has failed."""
    direction: Literal["higher", "lower"] | None = None
    tolerance: Annotated[float, msgspec.Meta(ge=0)] | None = None
    """By how much its mean may get worse between two runs."""

    @property
    def better(self) -> Literal["higher", "lower"] | None:
        """The direction, which a floor or a ceiling alone also tells."""
        if self.direction or (self.floor is None) == (self.ceiling is None):
            return self.direction
        return "lower" if self.floor is None else "higher"


class CourseLesson(Record, frozen=True, omit_defaults=True):
    """What a course declares of one script."""

    source_sha256: Sha256
    command: tuple[str, ...]
    """The template, with its placeholders."""
    run_in: RunIn
    """Whose folder it starts in."""
    seeds: Annotated[tuple[Seed, ...], msgspec.Meta(min_length=1)]
    timeout: Count
    retries: Count
    data: DataRoute
    data_sha256: dict[str, Sha256]
    artifacts: tuple[str, ...]
    metrics_file: str | None
    metrics: tuple[str, ...]
    model_free: bool
    metric_rules: dict[str, MetricRule] = msgspec.field(default_factory=dict)


class CourseSpec(Record, frozen=True):
    name: str
    device: Device
    lessons: dict[str, CourseLesson]
    """The inventory: every lesson of the course by the path of its script, also those left out of the run."""


class Artifact(Record, frozen=True):
    """A file that a lesson wrote. It was hashed, but neither interpreted nor kept."""

    sha256: Sha256
    size: Count


class Attempt(Record, frozen=True):
    exit_code: int | None
    """None if the time limit ended it."""
    epochs: tuple[Metrics, ...]
    """The numbers in each row of the lesson's metrics file, and then in each line that it printed."""
    artifacts: dict[str, dict[str, Artifact]]
    """For each declared glob, the files that this attempt wrote."""
    python: str | None
    """This and the rest are from inside the lesson's process, and None if it reported nothing."""
    torch: str | None
    gpu: str | None
    peak_cuda_bytes: Count | None


class CourseRun(Record, frozen=True):
    lesson: str
    seed: Seed
    command: tuple[str, ...]
    data_sha256: dict[str, Sha256]
    attempts: Annotated[tuple[Attempt, ...], msgspec.Meta(min_length=1)]


class CourseSummary(MnistSummary, frozen=True):
    course: str | None = None
    inventory_sha256: Sha256 | None = None
    first_try_passed: Count = 0


CourseEvidence = Evidence[CourseSpec, CourseRun, None]


def inventory_sha256(lessons: dict[str, CourseLesson]) -> str:
    return digest(lessons)


def last_metrics(epochs: tuple[Metrics, ...]) -> Metrics:
    """Give each metric's last value: scripts often report training and evaluation in separate rows."""
    return {name: value for row in epochs for name, value in row.items()}


def unmet_by_attempt(
    unit: str, lesson: CourseLesson, device: Device, attempt: Attempt
) -> Iterator[UnmetCondition]:
    """Yield the conditions that one attempt fails: exit code, metrics, artifacts and CUDA memory."""
    if attempt.exit_code != 0:
        yield from unmet_by_exit_code(unit, attempt.exit_code)
        return
    # Other columns may be NaN by design, as a validation loss is before the first validation.
    required = {name: value for name, value in last_metrics(attempt.epochs).items() if name in lesson.metrics}
    yield from unmet_by_metrics(unit, lesson.metrics, [required])
    yield from _unmet_by_bounds(unit, lesson.metric_rules, required)
    written = {glob for glob, files in attempt.artifacts.items() if any(f.size for f in files.values())}
    if missing := [glob for glob in lesson.artifacts if glob not in written]:
        yield UnmetCondition("artifacts", unit, f"wrote no {', '.join(missing)}")
    if not lesson.model_free:
        yield from unmet_by_cuda_memory(unit, device, attempt.peak_cuda_bytes)


def _unmet_by_bounds(unit: str, rules: dict[str, MetricRule], values: Metrics) -> Iterator[UnmetCondition]:
    for name, rule in rules.items():
        value = values.get(name)
        if value is None:
            continue
        if rule.floor is not None and value < rule.floor:
            yield UnmetCondition("metrics", unit, f"{name} {value!r} < floor {rule.floor!r}")
        if rule.ceiling is not None and value > rule.ceiling:
            yield UnmetCondition("metrics", unit, f"{name} {value!r} > ceiling {rule.ceiling!r}")


def protocol_in_mnist(lessons: Iterable[CourseLesson]) -> str:
    """Give the oldest version that holds these lessons, so that the most verifiers can read the run."""
    return NAME if any(lesson.metric_rules for lesson in lessons) else IN_MNIST


def _check(evidence: CourseEvidence) -> Iterator[Problem]:
    spec = evidence.plan.spec
    if evidence.runner not in ("course", "mnist"):
        yield evidence.contradiction(f"holds a course under the name {evidence.runner}")
    if evidence.plan.protocol == IN_MNIST and protocol_in_mnist(spec.lessons.values()) != IN_MNIST:
        yield evidence.contradiction(f"has rules for metrics, which {IN_MNIST} does not")
    if any(lesson.metric_rules.keys() - set(lesson.metrics) for lesson in spec.lessons.values()):
        yield evidence.contradiction("has a rule for a metric that it does not require")
    for entry in evidence.units.values():
        run = entry.result
        lesson = spec.lessons.get(run.lesson)
        if lesson is None or entry.id != unit_id(run.lesson, run.seed):
            yield evidence.contradiction("is not the run of a lesson and seed that the plan gives", entry)
            continue
        if run.data_sha256 != lesson.data_sha256:
            yield evidence.contradiction("used other data than its lesson declares", entry)
        if len(run.attempts) > 1 + lesson.retries:
            yield evidence.contradiction("made more attempts than its lesson allows", entry)
        if any(passed(unmet_by_attempt(entry.id, lesson, spec.device, early)) for early in run.attempts[:-1]):
            yield evidence.contradiction("has another attempt after one that passed", entry)


def _unmet(spec: CourseSpec, entry: Entry[CourseRun]) -> list[UnmetCondition]:
    run = entry.result
    return list(unmet_by_attempt(entry.id, spec.lessons[run.lesson], spec.device, run.attempts[-1]))


def _summarise(evidence: CourseEvidence) -> CourseSummary:
    spec = evidence.plan.spec
    declared = [unit_id(name, seed) for name, lesson in spec.lessons.items() for seed in lesson.seeds]
    starts = Counter(event.unit for event in evidence.journal if isinstance(event, Started))
    unmet = list(unmet_by_matrix(declared, evidence.units))
    results = []
    first_try = 0
    for entry in evidence.units.values():
        run, own = entry.result, _unmet(spec, entry)
        unmet += own
        first_try += passed(own) and len(run.attempts) == 1 and starts[entry.id] == 1
        results.append(
            LessonResult(
                lesson=run.lesson,
                seed=run.seed,
                passed=passed(own),
                metrics=last_metrics(run.attempts[-1].epochs),
                weights_sha256=None,
                correct=None,
                tested=None,
                duration_ms=entry.duration_ms,
                peak_cuda_bytes=run.attempts[-1].peak_cuda_bytes,
            )
        )
    return CourseSummary(
        **conclude(evidence, earned(unmet, "executed"), failed=not passed(unmet)),
        runs=len(evidence.plan.units),
        passed=sum(result.passed for result in results),
        device=spec.device,
        results=tuple(results),
        lacks=tuple(unmet),
        course=spec.name,
        inventory_sha256=inventory_sha256(spec.lessons),
        first_try_passed=first_try,
    )


PROTOCOL: Protocol[CourseSpec, CourseRun, None, CourseSummary] = Protocol(
    name=NAME,
    runner=None,
    spec=CourseSpec,
    result=CourseRun,
    note=None,
    summary=CourseSummary,
    check=_check,
    summarise=_summarise,
)
PROTOCOLS = (dataclasses.replace(PROTOCOL, name=IN_MNIST, runner="mnist"), PROTOCOL)
