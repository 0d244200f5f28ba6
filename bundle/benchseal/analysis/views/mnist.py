"""Training runs: whether each passed, and its metrics and weights by seed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Self

from benchseal.analysis.blocks import Block, TextTable, some
from benchseal.analysis.records import Details, Paired
from benchseal.analysis.statistics import mean_interval
from benchseal.analysis.view import Score, Setup, View, each
from benchseal.format.evidence import Evidence
from benchseal.format.records import Record
from benchseal.protocols.mnist.conditions import sources_run
from benchseal.protocols.mnist.records import LessonResult, MnistSummary, unit_id
from benchseal.protocols.shared.rates import Interval

ACCURACY = "recomputed accuracy"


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


class Training(Details, frozen=True):
    metrics: tuple[MetricChange, ...]
    identical_weights: dict[str, bool]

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
    counted = {ACCURACY: run.correct / run.tested} if run.correct is not None and run.tested else {}
    return {**counted, **run.metrics}


class TrainingView(View[Evidence[Any, Any, None], MnistSummary]):
    """What the built-in lessons and a course share."""

    details_key = "training"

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
            metrics.append(MetricChange(lesson, metric, tuple(values), mean_interval(steps)))
        return Training(tuple(metrics), identical)

    def regressions(self, scores: Sequence[Paired], details: Details | None) -> Iterator[str]:
        yield from super().regressions(scores, details)
        for change in details.metrics if isinstance(details, Training) else ():
            if change.metric == ACCURACY and change.interval and change.interval.high < 0:
                yield f"the accuracy of {change.lesson} fell over its seeds"


class MnistView(TrainingView):
    title = "MNIST"
    factor_of = {"dataset": "inputs", "lessons": None, "seeds": None}

    def setup(self, other: Self) -> Setup:
        found = super().setup(other)
        found["inputs"]["lessons"] = {
            lesson: each(hashes) for lesson, hashes in sources_run(self.evidence).items()
        }
        return found


VIEW = MnistView
