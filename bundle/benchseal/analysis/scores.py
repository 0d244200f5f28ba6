"""One score over some tasks: its mean and interval, its one wording, and its paired test against another."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Literal

from benchseal.analysis import statistics
from benchseal.format.records import Record
from benchseal.format.text import percent
from benchseal.protocols.shared.rates import ALPHA, Interval

Cause = Literal[
    "timeout", "endpoint-refusal", "content-filter", "truncated-prompt", "sandbox-denial", "error", "unscored"
]
"""Why a task got no answer. An `unscored` task has no value; any other keeps the one that it was given."""

CAUSE_WORDS: dict[Cause, str] = {
    "timeout": "timed out",
    "endpoint-refusal": "refused",
    "content-filter": "filtered",
    "truncated-prompt": "truncated by the server",
    "sandbox-denial": "not testable under Landlock",
    "error": "ended in an error",
    "unscored": "more unscored",
}

GateRule = Literal["significant-drop", "any-loss", "worse-mean", "no-direction"]
"""What the gate holds against a score: tasks that are a sample, that must each pass, or that are seeds."""


class Tally(Record, frozen=True):
    """A score in figures. Every command and page words a score with this."""

    name: str
    is_verdict: bool
    lower_is_better: bool
    is_part: bool
    noun: str
    tasks: int
    """Those with a value."""
    mean: float | None
    """For verdicts, the pass rate."""
    interval: Interval | None
    """Of the mean, at 95%."""
    unanswered: dict[Cause, int]
    """Over all repeats."""
    repeats: tuple[float, ...]
    """Each run's own mean."""
    unstable: int
    """The tasks on which the repeats disagree."""

    def __str__(self) -> str:
        """Give `53/73 (72.6%), 4 timed out` or `mean 0.9863`. Over repeats, the passes are their mean."""
        return ", ".join(filter(None, (self.value_text, self.unanswered_text)))

    @property
    def headline(self) -> str:
        """The same where no column names the score."""
        return str(self) if self.is_verdict else f"{self.name}: {self}"

    @property
    def value_text(self) -> str:
        if self.mean is None:
            return "no score"
        if not self.is_verdict:
            return f"mean {self._figure(self.mean)}"
        count = f"{self._figure(self.mean)}/{self.tasks:,}"
        if self.noun:
            return f"{count} {self.noun}"
        return f"{count} ({percent(round(self.mean * self.tasks, 9), self.tasks)})"

    @property
    def unanswered_text(self) -> str:
        text = ", ".join(f"{count:,} {CAUSE_WORDS[cause]}" for cause, count in self.unanswered.items())
        return f"{text} in {len(self.repeats)} runs" if text and len(self.repeats) > 1 else text

    @property
    def interval_text(self) -> str:
        if self.interval is None:
            return ""
        if self.is_verdict:
            return self.interval.as_percent()
        return f"{self.interval.low:.4g} to {self.interval.high:.4g}"

    @property
    def spread_text(self) -> str:
        """The range of the repeats, or nothing for a single run."""
        if len(self.repeats) < 2:
            return ""
        low, high = self._figure(min(self.repeats)), self._figure(max(self.repeats))
        span = f"each {low}" if low == high else f"{low} to {high}"
        flips = f", {self.unstable:,} flipped" if self.is_verdict and self.unstable else ""
        return f"{len(self.repeats)} runs: {span}{flips}"

    def _figure(self, mean: float) -> str:
        if self.is_verdict:
            return f"{mean * self.tasks:,.2f}".rstrip("0").rstrip(".")
        return f"{mean:.4g}"


@dataclass(frozen=True)
class Score:
    name: str
    values: Mapping[str, bool | float]
    """By task. Over repeats, each is the task's mean."""
    is_verdict: bool = True
    """Whether a run's values are passed or failed, and not numbers."""
    lower_is_better: bool = False
    unanswered: Mapping[str, Cause] = field(default_factory=dict)
    gate: GateRule | None = "significant-drop"
    tolerance: float | None = None
    """By how much the gate lets a `worse-mean` get worse."""
    series: str | None = None
    """Its name in a history. None leaves it out."""
    leads: bool = False
    """Whether it ranks and headlines its runner. If no score does, the first does."""
    is_part: bool = False
    """Whether it covers only a part of the tasks, such as one lesson's seeds."""
    noun: str = ""
    """What its passes are, if they are no sample of tasks and so have no rate: `runs passed`."""
    repeats: tuple["Score", ...] = ()
    """The runs' own scores, if this one pools them."""

    @property
    def key(self) -> tuple[str, bool]:
        """Equal for the same score of two runs, even if only one has values other than 0 and 1."""
        return self.name, self.lower_is_better

    @property
    def total(self) -> float:
        """The passes or, for a number, the sum."""
        total = math.fsum(self.values.values())
        return int(total) if self.is_verdict and total.is_integer() else total

    @property
    def mean(self) -> float:
        return self.total / len(self.values)

    @property
    def size(self) -> int:
        """How many tasks should have a value."""
        return len(self.values.keys() | self.unanswered.keys())

    def value_text(self, task: str) -> str:
        if task not in self.values:
            return "not scored"
        if self.is_verdict and self.values[task] in (0, 1):
            return "passed" if self.values[task] else "failed"
        return f"{self.values[task]:.4g}"

    def over(self, tasks: Collection[str]) -> "Score":
        """Keep the values of these tasks. Those that never had one are still counted beside them."""
        values = {task: value for task, value in self.values.items() if task in tasks}
        if len(values) == len(self.values):
            return self
        unanswered = {
            task: cause for task, cause in self.unanswered.items() if task in tasks or task not in self.values
        }
        repeats = tuple(repeat.over(tasks) for repeat in self.repeats)
        return replace(self, values=values, unanswered=unanswered, repeats=repeats)

    def tally(self) -> Tally:
        runs = self.repeats or (self,)
        values = list(self.values.values())
        causes = Counter(cause for run in runs for cause in run.unanswered.values())
        if self.noun or not values:
            interval = None
        elif self.is_verdict:
            interval = statistics.rate_interval(values, len(runs))
        else:
            interval = statistics.mean_interval(values)
        return Tally(
            name=self.name,
            is_verdict=self.is_verdict,
            lower_is_better=self.lower_is_better,
            is_part=self.is_part,
            noun=self.noun,
            tasks=len(values),
            mean=self.mean if values else None,
            interval=interval,
            unanswered={cause: causes[cause] for cause in CAUSE_WORDS if causes[cause]},
            repeats=tuple(run.mean for run in runs if run.values),
            unstable=sum(len({run.values.get(task) for run in runs}) > 1 for task in self.values),
        )


def pooled_score(repeats: Sequence[Score]) -> Score:
    """Pool one score of several repeats: each task counts once, with the mean of its values."""
    values = defaultdict(list)
    for score in repeats:
        for task, value in score.values.items():
            values[task].append(value)
    return replace(
        repeats[0],
        values={task: own[0] if len(set(own)) == 1 else fmean(own) for task, own in values.items()},
        is_verdict=all(score.is_verdict for score in repeats),
        unanswered={task: cause for score in repeats for task, cause in score.unanswered.items()},
        repeats=tuple(repeats),
    )


@dataclass(frozen=True)
class Paired:
    """One score of two results, over the tasks that have a value in both. `paired.js` mirrors the test."""

    before: Score
    after: Score
    changes: Mapping[str, float]
    """By task: after, less before."""

    @property
    def is_verdict(self) -> bool:
        return self.before.is_verdict

    @property
    def change(self) -> float:
        """The mean change."""
        return fmean(self.changes.values()) if self.changes else 0.0

    def improvement(self, change: float) -> float:
        """Sign a change so that more is better."""
        return -change if self.before.lower_is_better else change

    @cached_property
    def gained(self) -> tuple[str, ...]:
        return tuple(task for task, change in self.changes.items() if change and self.improvement(change) > 0)

    @cached_property
    def lost(self) -> tuple[str, ...]:
        return tuple(task for task, change in self.changes.items() if change and self.improvement(change) < 0)

    @cached_property
    def test(self) -> Literal["exact McNemar", "paired t"]:
        """McNemar's for verdicts that flip whole. Numbers, and means over repeats, get Student's."""
        is_whole = self.is_verdict and set(self.changes.values()) <= {-1, 0, 1}
        return "exact McNemar" if is_whole else "paired t"

    @cached_property
    def p_value(self) -> float:
        gained, lost = len(self.gained), len(self.lost)
        if self.test == "exact McNemar":
            return statistics.mcnemar(gained, lost)
        p_value = statistics.paired_t(list(self.changes.values()))
        # Repeats do not make more tasks: a few that differ show no more than if all had flipped one way.
        return max(p_value, statistics.mcnemar(gained + lost, 0)) if self.is_verdict else p_value

    @property
    def is_significant(self) -> bool:
        return self.p_value < ALPHA

    @cached_property
    def interval(self) -> Interval | None:
        """Of the mean change, at 95%. None without a task, or for a number with only one."""
        if self.changes and self.test == "exact McNemar":
            return statistics.tango(len(self.gained), len(self.lost), len(self.changes))
        return statistics.mean_interval(list(self.changes.values()))

    def clustered(self, clusters: Mapping[str, str | None]) -> Interval | None:
        """Give the interval that allows for tasks that pass or fail together, if each has a cluster."""
        groups = defaultdict(list)
        for task, change in self.changes.items():
            groups[clusters[task]].append(change)
        return statistics.clustered(list(groups.values())) if self.is_verdict and None not in groups else None


def paired(before: Score, after: Score) -> Paired:
    """Pair two scores by task. A task can be anything that both share, such as a seed."""
    if before.is_verdict != after.is_verdict:
        before, after = replace(before, is_verdict=False), replace(after, is_verdict=False)
    new = after.values
    changes = {task: new[task] - value for task, value in before.values.items() if task in new}
    if len(changes) == len(before.values) == len(new):
        return Paired(before, after, changes)
    return Paired(before.over(changes), after.over(changes), changes)
