"""`course-v1` to `course-v3`: a user's own training scripts, run unchanged.

Nothing about them is pinned here, so the most that a course earns is `executed`.
"""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import Annotated, Literal

import msgspec

from benchseal.format.claims import Deviation
from benchseal.format.evidence import Evidence, Protocol, conclude
from benchseal.format.provenance import Repository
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

NAME = "course-v3"
V2 = "course-v2"
IN_MNIST = "course-v1"
"""Only in the folder of the runner `mnist`, and without rules for metrics."""

SOURCE = "source.tar"
"""The input that holds a course's sealed source."""
ATTACHED = "attached/"
"""Begins the name of each attachment that a course's `attachments` chose."""
GRACE_SECONDS = 30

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
    variant: str | None = None
    """This and the rest are from version 3."""
    attachments: tuple[str, ...] = ()
    grace: Count = GRACE_SECONDS
    """Seconds for a script to save after SIGTERM, and for its background processes to end."""


def lesson_name(script: str, variant: str | None) -> str:
    return f"{script}:{variant}" if variant else script


def script_of(name: str, lesson: CourseLesson) -> str:
    return name.removesuffix(f":{lesson.variant}") if lesson.variant else name


class SealedSource(Record, frozen=True):
    """What `source.tar` holds. The paths are those in the archive."""

    course_file: str
    lock: str | None
    files: dict[str, Sha256]


class CourseSpec(Record, frozen=True, omit_defaults=True):
    name: str
    device: Device
    lessons: dict[str, CourseLesson]
    """The inventory: every lesson of the course by its name, also those left out of the run."""
    baseline: str | None = None
    """A variant or a script. This and the rest are from version 3."""
    files: dict[str, Sha256] = msgspec.field(default_factory=dict)
    """Each file in a lesson's source hash, by its path from the course's folder."""
    sealed: SealedSource | None = None

    def baselines(self) -> dict[str, str]:
        """Give the lesson to compare each other one with: its own script's baseline, or else the only one."""
        chosen = {name for name, one in self.lessons.items() if self.baseline in (name, one.variant or name)}
        baselines = {}
        for name, lesson in self.lessons.items():
            own = lesson_name(script_of(name, lesson), self.baseline)
            if name not in chosen and (own in chosen or len(chosen) == 1):
                baselines[name] = own if own in chosen else min(chosen)
        return baselines


class Artifact(Record, frozen=True):
    """A file that a lesson wrote. It was hashed, but neither interpreted nor kept."""

    sha256: Sha256
    size: Count


class Software(Record, frozen=True):
    """What the interpreter that ran a script had installed."""

    packages: dict[str, str]
    imported: tuple[str, ...]
    """The packages that the script imported."""
    local: tuple[str, ...]
    """Those that were installed from a folder, a file or a repository, and not from an index."""


class Attempt(Record, frozen=True, omit_defaults=True):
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
    software: Software | None = None
    """This and the rest are from version 3."""
    killed_background: bool = False
    """Whether a process that it left behind had to be killed."""


class CourseRun(Record, frozen=True, omit_defaults=True):
    lesson: str
    seed: Seed
    command: tuple[str, ...]
    data_sha256: dict[str, Sha256]
    attempts: Annotated[tuple[Attempt, ...], msgspec.Meta(min_length=1)]
    repository: Repository | None = None
    """The course's own. This and the rest are from version 3."""
    interrupted: Count = 0
    """How many tries were stopped from outside, and so have no verdict."""
    previous: dict[str, Artifact] = msgspec.field(default_factory=dict)
    """The files of an interrupted try that its command was given as `{previous}`."""
    unwritten: tuple[str, ...] = ()
    """The attachments that were there before it ran, such as its config."""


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
    if attempt.killed_background:
        yield UnmetCondition("passed", unit, "its background process was killed")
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


def oldest_protocol(lessons: Collection[CourseLesson]) -> str:
    """Give the oldest version that holds these lessons."""
    if any(lesson.variant or lesson.attachments or lesson.grace != GRACE_SECONDS for lesson in lessons):
        return NAME
    return V2 if any(lesson.metric_rules for lesson in lessons) else IN_MNIST


def _check_older(evidence: CourseEvidence) -> Iterator[Problem]:
    """An older version has the same rules, and none of the later fields."""
    spec, protocol = evidence.plan.spec, evidence.plan.protocol
    needed = oldest_protocol(spec.lessons.values())
    if (protocol, needed) == (IN_MNIST, V2):
        yield evidence.contradiction(f"has rules for metrics, which {IN_MNIST} does not")
    if needed == NAME or spec != CourseSpec(spec.name, spec.device, spec.lessons):
        yield evidence.contradiction(f"has fields that {protocol} does not")
    for entry in evidence.units.values():
        run = entry.result
        older = CourseRun(run.lesson, run.seed, run.command, run.data_sha256, run.attempts)
        if run != older or any(attempt.software or attempt.killed_background for attempt in run.attempts):
            yield evidence.contradiction(f"has fields that {protocol} does not", entry)
    yield from _check(evidence)


def _check(evidence: CourseEvidence) -> Iterator[Problem]:
    spec = evidence.plan.spec
    if evidence.runner not in ("course", "mnist"):
        yield evidence.contradiction(f"holds a course under the name {evidence.runner}")
    if spec.sealed and SOURCE not in evidence.plan.carried:
        yield evidence.contradiction("says that its source is sealed, but carries none")
    if spec.baseline and not any(spec.baseline in (name, one.variant) for name, one in spec.lessons.items()):
        yield evidence.contradiction("has a baseline that is none of its lessons")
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
        if run.previous and not run.interrupted:
            yield evidence.contradiction("went on from an interrupted try, but had none", entry)
        if len(run.attempts) > 1 + lesson.retries:
            yield evidence.contradiction("made more attempts than its lesson allows", entry)
        if any(passed(unmet_by_attempt(entry.id, lesson, spec.device, early)) for early in run.attempts[:-1]):
            yield evidence.contradiction("has another attempt after one that passed", entry)


def _unmet(spec: CourseSpec, entry: Entry[CourseRun]) -> list[UnmetCondition]:
    run = entry.result
    return list(unmet_by_attempt(entry.id, spec.lessons[run.lesson], spec.device, run.attempts[-1]))


def _deviations(evidence: CourseEvidence) -> Iterator[Deviation]:
    continued = [entry.id for entry in evidence.units.values() if entry.result.previous]
    if continued:
        yield Deviation("continued", "noted", "", ", ".join(continued))
    versions: dict[tuple[str, str], set[str]] = defaultdict(set)
    for entry in evidence.units.values():
        software = entry.result.attempts[-1].software
        for name, version in software.packages.items() if software else ():
            versions[entry.result.lesson, name].add(version)
    changed = sorted({name for (_, name), seen in versions.items() if len(seen) > 1})
    if changed:
        yield Deviation("packages-changed", "noted", "", ", ".join(changed))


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
        **conclude(
            evidence, earned(unmet, "executed"), failed=not passed(unmet), deviations=_deviations(evidence)
        ),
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
PROTOCOLS = (
    dataclasses.replace(PROTOCOL, name=IN_MNIST, runner="mnist", check=_check_older),
    dataclasses.replace(PROTOCOL, name=V2, check=_check_older),
    PROTOCOL,
)
