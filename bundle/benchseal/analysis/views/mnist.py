"""Training runs: whether each passed, and its metrics and weights by seed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from msgspec import structs

from benchseal.analysis.results import Result, Task
from benchseal.analysis.scores import Score
from benchseal.analysis.spreadsheet import to_csv
from benchseal.analysis.tolerances import EXACT, Tolerance
from benchseal.analysis.transcripts import excerpts
from benchseal.analysis.view import View, each, score_of
from benchseal.format.evidence import Evidence
from benchseal.format.text import counted
from benchseal.protocols.items import LARGEST
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.conditions import sources_run
from benchseal.protocols.mnist.records import LOG, LessonResult, MnistSummary, unit_id

ACCURACY = "recomputed accuracy"


def _metrics(run: LessonResult) -> dict[str, float | None]:
    """Give a run's last values. One so large that sums of it overflow counts as not finite."""
    recomputed = {ACCURACY: run.correct / run.tested} if run.correct is not None and run.tested else {}
    usable = {
        name: None if value is None or abs(value) > LARGEST else value for name, value in run.metrics.items()
    }
    return {**recomputed, **usable}


class TrainingView(View[Evidence[Any, Any, None], MnistSummary]):
    """What the built-in lessons and a course share. A task is one lesson with one seed."""

    def judged(self, lesson: str, metric: str, score: Score) -> Score:
        """Give a metric's score its direction, and its rule if the gate reads it."""
        if metric == ACCURACY:
            return replace(score, gate="worse-mean")
        return replace(score, lower_is_better=not metric.endswith("_acc"))

    @cached_property
    def _runs(self) -> Mapping[str, LessonResult]:
        return {unit_id(run.lesson, run.seed): run for run in self.summary.results}

    def scores(self) -> Sequence[Score]:
        """Give the runs that passed, the headline, and each lesson's metrics.

        The headline is the first metric that has a direction for the gate, over all lessons that report it.
        """
        suite = self.suite
        passed = {task: run.passed for task, run in self._runs.items()}
        runs = Score("runs", passed, gate="any-loss", series=suite, noun="runs passed")
        by_lesson: dict[str, dict[str, dict[str, float | None]]] = defaultdict(dict)
        for task, run in self._runs.items():
            by_lesson[run.lesson][task] = _metrics(run)
        parts = []
        for lesson, seeds in by_lesson.items():
            for metric in dict.fromkeys(name for metrics in seeds.values() for name in metrics):
                values = {task: metrics.get(metric) for task, metrics in seeds.items()}
                score = score_of(f"{lesson}/{metric}", values, {}, is_verdict=False, gate=None, is_part=True)
                parts.append((metric, self.judged(lesson, metric, score)))
        directed = [(metric, score) for metric, score in parts if score.gate == "worse-mean" and score.values]
        if not directed:
            return (runs, *(score for _, score in parts))
        name, first = directed[0]
        same = [
            score
            for metric, score in parts
            if (metric, score.lower_is_better) == (name, first.lower_is_better)
        ]
        headline = Score(
            name,
            {task: value for score in same for task, value in score.values.items()},
            is_verdict=False,
            lower_is_better=first.lower_is_better,
            unanswered={task: cause for score in same for task, cause in score.unanswered.items()},
            gate=None,
            series=f"{suite} {name}",
            leads=True,
        )
        return (runs, headline, *(score for _, score in parts))

    @property
    def suite(self) -> str:
        return self.evidence.runner

    def content(self, lesson: str) -> Mapping[str, object]:
        """Say what defines a lesson. Its source is under test, so a change to that redefines nothing."""
        return {}

    def task(self, name: str, unit: str) -> Task:
        run = self._runs[name]
        return Task(
            unit,
            self.content(run.lesson),
            output=run.weights_sha256,
            time_ms=self.evidence.units[unit].duration_ms,
            excerpts=() if run.passed else tuple(excerpts(self.evidence, unit, {LOG: "Its log"})),
        )

    def settings(self) -> dict[str, object]:
        processes = (self.evidence.processes[entry.process] for entry in self.evidence.units.values())
        return super().settings() | {"software.torch": each(p.packages.get("torch") for p in processes)}

    def benchmarks(self, whole: Result) -> Sequence[Result]:
        main = whole.main
        about = f"{main.name} is the mean of {counted(main.size, 'run')}" if main.leads else ""
        return (replace(whole, suite=self.suite, about=about, outputs="weights"),)


def _csv(view: "MnistView") -> bytes:
    runs = view.summary.results
    metrics = list(dict.fromkeys(name for run in runs for name in _metrics(run)))
    rows = []
    for run in runs:
        task, values = view.tasks[unit_id(run.lesson, run.seed)], _metrics(run)
        per_second = round(1000 * task.images / task.time_ms, 1) if task.time_ms else None
        speed = (task.time_ms, task.images, per_second, view.jobs)
        rows.append(
            (
                run.lesson,
                run.seed,
                run.passed,
                *map(values.get, metrics),
                *speed,
                task.output,
                view.summary.claim,
            )
        )
    speed_columns = ("duration_ms", "images", "images_per_second", "jobs")
    return to_csv(("lesson", "seed", "passed", *metrics, *speed_columns, "weights_sha256", "claim"), rows)


class MnistView(TrainingView):
    title = "MNIST"
    files = {"csv": _csv}
    factor_of = {"dataset": "inputs", "lessons": None, "seeds": None}

    def settings(self) -> dict[str, object]:
        sources = {lesson: each(hashes) for lesson, hashes in sources_run(self.evidence).items()}
        return super().settings() | {"inputs.lessons": sources}

    def task(self, name: str, unit: str) -> Task:
        images = sum(epoch.samples for epoch in self.evidence.units[unit].result.epochs)
        return structs.replace(super().task(name, unit), images=images)

    def terms(self) -> dict[str, object]:
        plan = self.evidence.plan
        pinned = pins.MNIST_SHA256 if plan.spec.dataset == "mnist" else ()
        return {"dataset": plan.spec.dataset} | {name: plan.inputs.get(name) for name in pinned}

    def tolerance(self, score: Score) -> Tolerance | None:
        """Other rounding sends training down another path, much as another seed does."""
        if score.is_verdict:
            return EXACT
        if not score.is_part or score.name.endswith("/eval_acc"):
            return None  # Each repeats a recomputed accuracy.
        return Tolerance(0.25, is_relative=True) if score.lower_is_better else Tolerance(0.01)

    def contradictions(self, again: Self) -> Iterator[str]:
        """Training is deterministic: one setup gives one set of weights, and those give one result."""
        for unit, entry in self.evidence.units.items():
            theirs, ours = entry.result, again.evidence.units[unit].result
            is_same_setup = self._setup(unit) == again._setup(unit)
            if theirs.weights_sha256 != ours.weights_sha256:
                if is_same_setup:
                    yield f"the same processor, device, torch and source give other weights for {unit}"
            elif theirs.weights_sha256 and theirs.epochs != ours.epochs:
                yield f"{unit} has the same weights, but its metrics are not the recorded ones"

    def _setup(self, unit: str) -> tuple[object, ...]:
        """Give all that can make two honest runs end with other weights."""
        entry = self.evidence.units[unit]
        machine, config = self.evidence.processes[entry.process].machine, entry.result.config
        # Maths libraries choose kernels by the processor's model. A virtual machine may name only the family.
        processor = machine.cpu if any(letter.isdigit() for letter in machine.cpu) else machine.id
        drivers = {gpu.driver for gpu in machine.gpus} if config and config.device == "cuda" else None
        return processor, drivers, config


VIEW = MnistView
