"""Training runs: whether each passed, and its metrics and weights by seed."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, Literal, Self

from msgspec import structs

from benchseal.analysis.blocks import Block, TextTable, some
from benchseal.analysis.records import Details, Paired
from benchseal.analysis.statistics import mean_interval
from benchseal.analysis.view import Score, Setup, View, each
from benchseal.format.evidence import Evidence
from benchseal.format.records import Record
from benchseal.format.text import counted
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.conditions import sources_run
from benchseal.protocols.mnist.records import LOG, LessonResult, MnistSummary, unit_id
from benchseal.protocols.shared.rates import Interval

ACCURACY = "recomputed accuracy"
SLACK = 0.01
"""A metric without a tolerance has held if its mean is worse by at most this share of its old value."""

Direction = Literal["higher", "lower", "unknown"]


class SeedChange(Record, frozen=True):
    seed: int
    before: float | None
    after: float | None


class MetricChange(Record, frozen=True):
    lesson: str
    metric: str
    seeds: tuple[SeedChange, ...]
    interval: Interval | None
    """Of the mean change."""
    direction: Direction | None = None
    """Which way is better, if the gate reads this metric. `unknown` makes any change a doubt."""
    tolerance: float | None = None

    @property
    def means(self) -> tuple[float, float] | None:
        """Before and after, over the seeds that have both."""
        both = [
            (one.before, one.after) for one in self.seeds if one.before is not None and one.after is not None
        ]
        return (fmean(old for old, _ in both), fmean(new for _, new in both)) if both else None

    def _worse_by(self, change: float) -> float:
        if self.direction == "unknown":
            return abs(change)
        return -change if self.direction == "higher" else change

    @property
    def regression(self) -> str | None:
        """Say how it got worse: beyond its tolerance or, without one, significantly over the seeds."""
        if self.direction not in ("higher", "lower"):
            return None
        moved = f"the {self.metric} of {self.lesson} {'fell' if self.direction == 'higher' else 'rose'}"
        if self.tolerance is None:
            if self.interval and min(map(self._worse_by, (self.interval.low, self.interval.high))) > 0:
                return f"{moved} over its seeds"
        elif self.means:
            old, new = self.means
            worse = self._worse_by(new - old)
            if worse > self.tolerance and not math.isclose(worse, self.tolerance):
                return f"{moved} from {old:.5g} to {new:.5g}, beyond its tolerance of {self.tolerance:g}"
        return None

    @property
    def doubt(self) -> str | None:
        """Say why it has not clearly held, where it is no regression either."""
        if self.direction is None or self.regression:
            return None
        if any(one.before is not None and one.after is None for one in self.seeds):
            return "AFTER has no finite value of it"
        if self.means is None or (self.tolerance is not None and self.direction != "unknown"):
            return None
        old, new = self.means
        if self._worse_by(new - old) <= (SLACK * abs(old) if self.tolerance is None else self.tolerance):
            return None
        change = f"went from {old:.5g} to {new:.5g}"
        if self.direction == "unknown":
            return f"{change}, and it has no direction"
        return f"{change} with {counted(len(self.seeds), 'seed')}, and it has no tolerance"


class Training(Details, frozen=True):
    metrics: tuple[MetricChange, ...]
    identical_weights: dict[str, bool]

    def without(self, tasks: Collection[str]) -> Self:
        kept = (
            change
            for change in self.metrics
            if not any(unit_id(change.lesson, one.seed) in tasks for one in change.seeds)
        )
        return structs.replace(self, metrics=tuple(kept))

    def blocks(self, scores: Sequence[Paired]) -> Iterator[Block]:
        if same := self.identical_weights:
            others = [run for run, identical in same.items() if not identical]
            yield f"Weights are identical in {len(same) - len(others)} of {len(same)} runs."
            if others:
                yield f"Weights differ: {some(others)}"
        rows = [
            (
                change.lesson,
                change.metric,
                "; ".join(
                    f"{one.seed}: {_number(one.before)} to {_number(one.after)}" for one in change.seeds
                ),
                f"{change.interval.low:+z.3g} to {change.interval.high:+z.3g}" if change.interval else "",
            )
            for change in self.metrics
        ]
        if rows:
            yield TextTable(("lesson", "metric", "by seed", "mean change, 95%"), rows)


def _number(value: float | None) -> str:
    return "none" if value is None else f"{value:.5g}"


def _metrics(run: LessonResult) -> dict[str, float | None]:
    recomputed = {ACCURACY: run.correct / run.tested} if run.correct is not None and run.tested else {}
    return {**recomputed, **run.metrics}


class TrainingView(View[Evidence[Any, Any, None], MnistSummary]):
    """What the built-in lessons and a course share."""

    details_key = "training"
    any_loss_regresses = True
    failure_files = {LOG: "Its log"}

    def metric_rule(self, lesson: str, metric: str) -> tuple[Direction | None, float | None]:
        """Give a metric's direction and tolerance. Without a direction, the gate does not read it."""
        return "higher" if metric == ACCURACY else None, None

    def scores(self) -> Sequence[Score]:
        passed = {unit_id(run.lesson, run.seed): run.passed for run in self.summary.results}
        return (Score("runs", passed, suite=self.suite),)

    def setup(self, other: Self) -> Setup:
        found = super().setup(other)
        processes = (self.evidence.processes[entry.process] for entry in self.evidence.units.values())
        found["software"]["torch"] = each(process.packages.get("torch") for process in processes)
        return found

    def details(self, after: Self) -> Training:
        old, new = ({(run.lesson, run.seed): run for run in side.summary.results} for side in (self, after))
        seeds: dict[tuple[str, str], list[SeedChange]] = defaultdict(list)
        identical = {}
        for lesson, seed in (key for key in old if key in new):
            one, other = old[lesson, seed], new[lesson, seed]
            was, now = _metrics(one), _metrics(other)
            for metric in was | now:
                seeds[lesson, metric].append(SeedChange(seed, was.get(metric), now.get(metric)))
            if one.weights_sha256 and other.weights_sha256:
                identical[unit_id(lesson, seed)] = one.weights_sha256 == other.weights_sha256
        metrics = []
        for (lesson, metric), values in seeds.items():
            steps = [
                one.after - one.before for one in values if one.before is not None and one.after is not None
            ]
            rule = after.metric_rule(lesson, metric)
            metrics.append(MetricChange(lesson, metric, tuple(values), mean_interval(steps), *rule))
        return Training(tuple(metrics), identical)

    def regressions(self, scores: Sequence[Paired], details: Details | None) -> Iterator[str]:
        yield from super().regressions(scores, details)
        for change in details.metrics if isinstance(details, Training) else ():
            if change.regression:
                yield change.regression

    def doubts(self, scores: Sequence[Paired], details: Details | None) -> Iterator[tuple[str, str]]:
        for change in details.metrics if isinstance(details, Training) else ():
            if change.doubt:
                yield f"{change.lesson}/{change.metric}", change.doubt


class MnistView(TrainingView):
    title = "MNIST"
    factor_of = {"dataset": "inputs", "lessons": None, "seeds": None}

    def setup(self, other: Self) -> Setup:
        found = super().setup(other)
        found["inputs"]["lessons"] = {
            lesson: each(hashes) for lesson, hashes in sources_run(self.evidence).items()
        }
        return found

    def definitions(self, other: Self) -> Mapping[str, object]:
        """A lesson's source is what is under test, so a change to it redefines nothing."""
        return {}

    def terms(self, other: Self) -> Mapping[str, object]:
        plan = self.evidence.plan
        if plan.spec.dataset != other.evidence.plan.spec.dataset:
            return {"dataset": plan.spec.dataset}
        return {name: plan.inputs.get(name) for name in pins.MNIST_SHA256}


VIEW = MnistView
