"""One task of lm-evaluation-harness: its rows, and the numbers that follow from them."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from benchseal.protocols.imported import lm_eval_metrics as metrics
from benchseal.protocols.imported.lm_eval_files import (
    Row,
    Stated,
    filters_in_turn,
    samples_file,
    stated_numbers,
)
from benchseal.protocols.imported.originals import Originals, check_count, json_values, shaped
from benchseal.protocols.imported.results import (
    CUSTOM,
    NO_SAMPLES,
    SAMPLES_MISSING,
    Gap,
    Number,
    Reason,
    Sample,
    Task,
    agree,
    as_text,
    content_hash,
    is_newer,
    judge,
)

NEWEST_KNOWN = (0, 4, 13)
UNNAMED = ""
"""The filter of a row that names none, where the task's configuration does not tell either."""


class Aggregation(NamedTuple):
    name: str
    """It can be Python source, which is only ever compared as text."""
    is_known: bool = True
    """False for what is merely usual. That counts only if the stated number fits it."""


def score_name(metric: str, filter: str) -> str:
    return as_text(metric if filter == "none" else f"{metric},{filter}")


class TaskRows:
    def __init__(self, originals: Originals, source: str, stated: Stated, name: str) -> None:
        self.name = name
        self.file = stated
        self.config = stated.configs[name]
        self.stated = stated_numbers(stated.results[name])
        self.values: dict[tuple[str, str], list[metrics.RowValue]] = defaultdict(list)
        self.samples: dict[str, Sample] = {}
        self._rows: Counter[str] = Counter()
        self._documents: dict[str, set[str]] = defaultdict(set)
        self._hash = hashlib.sha256()
        self._filters = list(dict.fromkeys(filter for _, filter in self.stated))
        self._in_turn = self._filters if len(self._filters) == 1 else self.filters_in_turn()
        self._metrics = list(dict.fromkeys(name for name, _ in self.stated if not name.endswith("_stderr")))
        self._aggregations = {name: self.aggregation(name) for name in self._metrics}
        self.means = {name for name, own in self._aggregations.items() if own.name in metrics.MEANS}
        self._counts = stated.counts.get(name)
        file = samples_file(originals, name, source)
        for place, row in json_values(originals, file) if file else ():
            self._add(shaped(row, Row, place), row)
            check_count(len(self.samples), place)
        self._drop_wrong_guesses()
        self.planned = self.planned_documents(self._counts.effective) if self._counts else None
        self.gap = self._gap()

    def filters_in_turn(self) -> list[str]:
        return filters_in_turn(self.config, self._filters)

    def aggregation(self, metric: str) -> Aggregation:
        listed = self.config.metric_list or ()
        usual = metrics.DEFAULT_AGGREGATIONS.get(metric)
        own = [entry.aggregation for entry in listed if entry.metric == metric]
        if given := [aggregation for aggregation in own if aggregation is not None]:
            return Aggregation(as_text(given[0]))
        if usual and (own or (not listed and metrics.is_default(metric, self.config.output_type))):
            return Aggregation(usual)
        # A metric that is a function goes by the names that it returns, such as `pass@1`.
        of_functions = {as_text(entry.aggregation) for entry in listed if "(" in as_text(entry.metric)}
        if of_functions == {"mean"}:
            return Aggregation("mean")
        return Aggregation(usual or "mean", is_known=False)

    def planned_documents(self, effective: int) -> int:
        """A document for which the task returns nothing has a row, but is not counted as `effective`."""
        original = self._counts.original if self._counts else 0
        is_scored = any(len(values) == effective for values in self.values.values())
        return len(self.samples) if is_scored and effective < len(self.samples) <= original else effective

    def size(self) -> int:
        """The task's weight in a group: how many documents have a value."""
        return max(map(len, self.values.values()), default=0)

    @property
    def is_subset(self) -> bool:
        return self._counts is not None and (self.planned or 0) < self._counts.original

    def _add(self, row: Row, fields: Mapping[str, Any]) -> None:
        id = as_text(row.doc_id)
        filter = row.filter or UNNAMED
        if not filter and self._in_turn:
            filter = self._in_turn[self._rows[id] % len(self._in_turn)]
            self._rows[id] += 1
        self._documents[filter].add(id)
        self._hash.update(as_text(row.doc_hash + row.prompt_hash + row.target_hash).encode())
        if id not in self.samples:
            self.samples[id] = Sample(id, as_text(row.doc_hash) or content_hash(row.doc), {})
        for metric in self._metrics:
            if metric not in fields or (metric, filter) not in self.stated:
                continue
            value = metrics.row_value(fields[metric])
            self.values[metric, filter].append(value)
            if metric in self.means and isinstance(value, float) and math.isfinite(value):
                self.samples[id].scores[score_name(metric, filter)] = value

    def _drop_wrong_guesses(self) -> None:
        """An aggregation that was guessed, and fits no stated value, is the task's own. It makes no score."""
        for metric, aggregation in self._aggregations.items():
            keys = [key for key in self.stated if key[0] == metric]
            if aggregation.is_known or any(self._fits(aggregation.name, key) for key in keys):
                continue
            self._aggregations[metric] = Aggregation("")
            self.means.discard(metric)
            for sample in self.samples.values():
                for key in keys:
                    sample.scores.pop(score_name(*key), None)

    def _fits(self, aggregation: str, key: tuple[str, str]) -> bool:
        value = metrics.aggregate(aggregation, self.values[key])
        return value is not None and agree(self.stated[key], value)

    def _gap(self) -> Gap | None:
        listed_hash = self.file.task_hashes.get(self.name)
        count = len(self.samples)
        if not count and listed_hash is None:
            return NO_SAMPLES
        if not count or count < (self.planned or 0):
            return SAMPLES_MISSING
        is_named = UNNAMED not in self._documents
        if is_named and any(len(self._documents.get(filter, ())) < count for filter in self._filters):
            return SAMPLES_MISSING
        if listed_hash not in (None, self._hash.hexdigest()) or count > (self.planned or math.inf):
            return Gap("incomplete", "other-samples")
        if not is_named and self._filters:
            return Gap("declared", "unnamed-filter")
        return Gap("declared", "no-count") if self.planned is None else None

    def _aggregation_of(self, metric: str) -> Aggregation:
        """Of a metric, or of the metric whose standard error this is."""
        name = metric.removesuffix("_stderr")
        return self._aggregations.get(name) or self.aggregation(name)

    def recompute(self, metric: str, filter: str) -> tuple[float | None, Gap | None]:
        """A number from the rows, and why it cannot be held against the stated one, if so."""
        is_error = metric.endswith("_stderr")
        aggregation = self._aggregation_of(metric).name
        unknown = Gap("declared", "not-recomputable") if metrics.is_built_in(aggregation) else CUSTOM
        # Other errors are bootstrapped, and the median was taken without sorting before 0.4.12.
        is_bootstrapped = is_error and aggregation != "mean"
        is_unsorted = aggregation == "median" and not is_newer(self.file.lm_eval_version, (0, 4, 11))
        if is_bootstrapped or is_unsorted:
            return None, self.gap or unknown
        values = self.values[metric.removesuffix("_stderr"), filter]
        value = metrics.aggregate("stderr" if is_error else aggregation, values)
        return value, self.gap or (unknown if value is None else None)

    def doubt(self, metric: str) -> Reason | None:
        if not self._aggregation_of(metric).is_known:
            return "custom"
        if is_newer(self.file.lm_eval_version, NEWEST_KNOWN) and metric not in self.means:
            return "newer-harness"
        return None

    def numbers(self) -> Iterator[Number]:
        is_new = is_newer(self.file.lm_eval_version, NEWEST_KNOWN)
        for (metric, filter), stated in self.stated.items():
            value, gap = self.recompute(metric, filter)
            yield judge(
                as_text(f"{self.name}/{metric},{filter}"),
                stated,
                value,
                gap=gap,
                doubt=self.doubt(metric),
                hint="newer-harness" if is_new else None,
                samples=len(self.values[metric.removesuffix("_stderr"), filter]),
                task=as_text(self.name),
                score=score_name(metric, filter) if metric in self.means else None,
            )

    def task(self) -> Task:
        used = {name for sample in self.samples.values() for name in sample.scores}
        names = {score_name(*key): key[0] for key in self.stated if score_name(*key) in used}
        directions = self.file.higher_is_better.get(self.name, {})
        return Task(
            as_text(self.name),
            sorted(self.samples.values(), key=lambda sample: (len(sample.id), sample.id)),
            tuple(names),
            self.planned,
            complete=self.gap is None,
            lower_is_better=tuple(name for name, metric in names.items() if directions.get(metric) is False),
        )
