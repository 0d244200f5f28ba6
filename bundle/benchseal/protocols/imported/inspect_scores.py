"""One score of an Inspect log: each sample's value by the rule of its version, and the stated metrics."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from benchseal.protocols.imported import arithmetic
from benchseal.protocols.imported.inspect_log import Header, Metric, StatedScore
from benchseal.protocols.imported.inspect_metrics import (
    Metrics,
    Reduced,
    Value,
    has_threshold,
    is_mean,
    meaning,
    reducer_named,
    scalar,
    to_float,
)
from benchseal.protocols.imported.results import (
    CUSTOM,
    Gap,
    Number,
    Reason,
    Usage,
    agree,
    as_number,
    as_text,
    is_newer,
    judge,
    release,
)

ONLY_SCORE = ""
"""Stands for the scorer of a version 1 log, whose samples do not name it."""

NEWEST_KNOWN = (0, 3, 299)
_LISTS_METRICS = (0, 3, 64)
"""Before it, a log does not say which metrics are the user's own."""
_SKIPS_NAN_EPOCHS = (0, 3, 123)
_SETTLED_NAN = (0, 3, 221)
"""Before it, reducers and metrics treated NaN and missing epochs in several ways."""
_NAMES_GROUPS = (0, 3, 241)

_OWN_SCORERS = ("match", "includes", "pattern", "answer", "choice", "exact", "f1", "model_graded_qa")
_THEIR_METRICS = {"accuracy", "mean", "stderr", "bootstrap_std"}
_VITALS_PARAMS = {"1": "numeric_scores"}
"""R's vitals marks its accuracy so. It is a percentage, with four decimals."""


class Rule(NamedTuple):
    counts_errors: bool
    """Whether a sample that ended with an error counts, if a scorer scored it before that."""
    null_is_zero: bool
    """Whether a null in a dict of scores counts as 0, or is left out."""


RULES = {
    (0, 3, 248): Rule(counts_errors=False, null_is_zero=True),
    (0, 3, 294): Rule(counts_errors=True, null_is_zero=True),
}
"""Each after the first release that no longer has it."""
NEWEST_RULE = Rule(counts_errors=True, null_is_zero=False)


class Epoch(NamedTuple):
    """The little of a logged sample that the numbers need."""

    content: str
    values: Mapping[str, Any]
    metadata: Mapping[str, str]
    failed: bool
    edited: bool
    usage: Usage


Epochs = Mapping[str, list[Epoch]]


class StatedMetric(NamedTuple):
    key: str
    metric: Metric
    value: float
    recomputed: float | None
    is_mean: bool
    is_percentage: bool

    @property
    def fits(self) -> bool:
        if self.recomputed is None:
            return True
        if self.is_percentage:
            return agree(self.value, 100 * self.recomputed, decimals=4)
        return agree(self.value, self.recomputed)


def fitting_column(header: Header, score: StatedScore, epochs: Epochs) -> "Column":
    """Apply the rule of the version that wrote the log.

    A later one is taken if only it fits, since scoring a log again leaves the log's version as it was.
    """
    written = release(header.inspect_version) or NEWEST_KNOWN
    own, *later = *(rule for until, rule in RULES.items() if written < until), NEWEST_RULE
    column = Column(header, score, epochs, own)
    if column.fits():
        return column
    others = (Column(header, score, epochs, rule) for rule in later)
    return next((other for other in others if other.fits()), column)


def metric_names(defined: object) -> list[str]:
    """The names in a task's or a scorer's metrics. Those of Inspect's own begin with `inspect_ai/`."""
    if isinstance(defined, dict) and isinstance(defined.get("name"), str):
        return [defined["name"]]
    if isinstance(defined, dict):
        defined = list(defined.values())
    if not isinstance(defined, list):
        return []
    return [name for part in defined for name in metric_names(part)]


class Column:
    """One score under one reducer: each sample's value, and the metrics over them."""

    def __init__(self, header: Header, score: StatedScore, epochs: Epochs, rule: Rule) -> None:
        self.header = header
        self.score = score
        self.scorer = score.scorer or score.name
        self._rule = rule
        self._release = release(header.inspect_version) or NEWEST_KNOWN
        self._reducer = reducer_named(score.reducer or "mean")
        self._reduced: list[Reduced] = []
        self.is_edited = False
        self.has_labels = False
        """Whether a value is a word that Inspect does not know, such as `pass`."""
        self._has_partial_credit = False
        self._has_holes = False
        """Whether a sample has a value in only some of its epochs."""
        self._has_nan = False
        self._has_words = False
        self.is_remapped = False
        """Whether the task's reducer gives words values of its own. It does so for every scorer."""
        self.by_sample: dict[str, float] = {}
        name = self.scorer if score.name == self.scorer else f"{self.scorer}.{score.name}"
        suffix = "" if score.reducer in (None, "mean") else f",{score.reducer}"
        self.name = as_text((name or "score") + suffix)
        for id, logged in epochs.items():
            self._add(id, logged)

    def _value(self, epoch: Epoch) -> Value | None:
        if epoch.failed and not self._rule.counts_errors:
            return None
        value = epoch.values.get(self.scorer, epoch.values.get(ONLY_SCORE))
        if not isinstance(value, dict):
            return scalar(value)
        if self._rule.null_is_zero and value.get(self.score.name, 0) is None:
            return 0.0
        return scalar(value.get(self.score.name))

    def _add(self, id: str, logged: list[Epoch]) -> None:
        values = [value for value in map(self._value, logged) if value is not None]
        self._has_holes |= 0 < len(values) < len(logged)
        if not values or self._reducer is None:
            return
        meanings = set(map(meaning, values))
        self._has_nan |= len(values) < sum(not epoch.failed for epoch in logged)
        self._has_words |= any(isinstance(value, str) for value in values)
        self.is_edited |= any(epoch.edited for epoch in logged)
        self.has_labels |= None in meanings
        self._has_partial_credit |= not meanings <= {0, 1}
        reduced = self._reducer(values, sum(self.scorer in epoch.values for epoch in logged))
        if math.isnan(reduced):
            return
        if math.isfinite(reduced):
            self.by_sample[id] = reduced
        if self.header.eval.config.epochs_reducer == () or self.header.version == 1:
            self._reduced.extend(Reduced(to_float(value), logged[0].metadata) for value in values)
        else:
            self._reduced.append(Reduced(reduced, logged[0].metadata))

    @cached_property
    def defined(self) -> list[str]:
        """The names of the scorer's metrics. A second scorer `match` is called `match1` in the results."""
        scorers = self.header.eval.scorers or ()
        own = [scorer for scorer in scorers if scorer.name == self.scorer]
        return metric_names([self.header.eval.metrics, *(scorer.metrics for scorer in own or scorers)])

    def built_in_name(self, metric: Metric) -> str | None:
        """A metric's name, unless the user's own code computed it, whatever that is called."""
        if metric.group is None:
            is_own = metric.name in self.defined and not metric.name.startswith("inspect_ai/")
        else:
            is_own = metric.group != "grouped" or "grouped" in self.defined
        return None if is_own else metric.name.removeprefix("inspect_ai/")

    def is_percentage(self, metric: Metric) -> bool:
        return metric.name == "accuracy" and metric.params == _VITALS_PARAMS

    @cached_property
    def stated(self) -> list[StatedMetric]:
        metrics = Metrics(self._reduced)
        stated = []
        for key, metric in self.score.metrics.items():
            value = as_number(metric.value)
            if value is None:
                continue
            name = self.built_in_name(metric)
            is_percentage = self.is_percentage(metric)
            params = {} if is_percentage else metric.params or metric.options
            recomputed = metrics.value(name, params) if name and self._reduced else None
            stated.append(
                StatedMetric(key, metric, value, recomputed, is_mean(name or "", params), is_percentage)
            )
        return stated

    def fits(self) -> bool:
        is_same_count = self.score.scored_samples in (None, len(self._reduced))
        return is_same_count and all(stated.fits for stated in self.stated)

    def guess(self) -> Reason | None:
        """Why the samples' values are unknown: they rest on a default that no stated mean confirms."""
        means = [stated for stated in self.stated if stated.is_mean]
        if means and all(stated.fits for stated in means):
            return None
        if self.has_labels or (self.is_remapped and self._has_words):
            return "labels"
        if self._has_partial_credit and has_threshold(self.score.reducer):
            return "threshold"
        return None

    def shows_remapping(self) -> bool:
        return self.has_labels and any(stated.is_mean and not stated.fits for stated in self.stated)

    def is_numeric(self) -> bool:
        """Labels that only the user's own code understands must not pass for zeros."""
        return bool(self.by_sample) and self.guess() is None

    def doubt(self, stated: StatedMetric) -> Reason | None:
        """Why this metric's rule is only assumed."""
        if stated.is_percentage or self._may_be_own(stated):
            return "custom"
        if self._release < _LISTS_METRICS and not self._is_all_built_in():
            return "older-harness"
        if self._release < _SETTLED_NAN and not math.isfinite(stated.value):
            return "older-harness"
        is_averaged = self.score.reducer in (None, "mean")
        if self._has_nan and self._release < _SKIPS_NAN_EPOCHS:
            return "unscored-epochs"
        if self._has_holes and self._release < _SETTLED_NAN and not is_averaged:
            return "unscored-epochs"
        # A majority is of the epochs that were not excluded by hand.
        if self._has_holes and self.score.reducer == "majority":
            return "unscored-epochs"
        if self._release > NEWEST_KNOWN and not (stated.is_mean and is_averaged):
            return "newer-harness"
        return None

    def _is_all_built_in(self) -> bool:
        return self.scorer in _OWN_SCORERS and self.score.metrics.keys() <= _THEIR_METRICS

    def _may_be_own(self, stated: StatedMetric) -> bool:
        """Before metrics had groups, the keys of a user's metric look like Inspect's own metrics."""
        if self._release >= _NAMES_GROUPS or all(name.startswith("inspect_ai/") for name in self.defined):
            return False
        if "group_key" in stated.metric.params:
            return False
        name = stated.metric.name.removeprefix("inspect_ai/")
        namesakes = sum(other.metric.name.rstrip("0123456789") == name for other in self.stated)
        return namesakes > self.defined.count(f"inspect_ai/{name}")

    def hint(self) -> Reason | None:
        if self.is_edited:
            return "edited"
        return "newer-harness" if is_newer(self.header.inspect_version, NEWEST_KNOWN) else None

    def _number(self, stated: StatedMetric, gap: Gap | None) -> Number:
        task = as_text(self.header.eval.task)
        name = as_text(f"{task}/{self.name}/{stated.key}")
        count = len(self._reduced)
        guess = self.guess()
        if self._reducer is None or (count and stated.recomputed is None):
            gap = gap or (Gap("declared", "not-recomputable") if "bootstrap" in stated.key else CUSTOM)
        elif guess:
            return judge(
                name, stated.value, None, gap=gap or Gap("declared", guess), samples=count, task=task
            )
        number = judge(
            name,
            stated.value,
            stated.recomputed,
            gap=gap,
            doubt=self.doubt(stated),
            hint=self.hint(),
            samples=count,
            task=task,
            score=self.name if stated.is_mean else None,
        )
        if stated.is_percentage and stated.recomputed is not None and stated.fits and not gap:
            return msgspec.structs.replace(number, verdict="equal", reason="percentage")
        return number

    def numbers(self, gap: Gap | None) -> Iterator[Number]:
        for stated in self.stated:
            yield self._number(stated, gap)
        if self.is_numeric() and not self.score.metrics:
            task = as_text(self.header.eval.task)
            mean = arithmetic.mean([reduced.value for reduced in self._reduced])
            name = f"{task}/{self.name}/mean"
            yield judge(name, None, mean, gap=gap, samples=len(self._reduced), task=task, score=self.name)
