"""Inspect AI: each log is one task. Its numbers are derived from the samples, never from its summaries."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from benchseal.errors import BadEvidence
from benchseal.protocols.imported import arithmetic
from benchseal.protocols.imported.inspect_log import Header, Log, LoggedSample, StatedScore
from benchseal.protocols.imported.inspect_metrics import (
    Metrics,
    Reduced,
    Value,
    has_threshold,
    is_mean,
    meaning,
    metadata_keys,
    reducer_named,
    scalar,
    to_float,
)
from benchseal.protocols.imported.originals import Originals
from benchseal.protocols.imported.results import (
    CUSTOM,
    NO_SAMPLES,
    SAMPLES_MISSING,
    Gap,
    Number,
    Reason,
    Results,
    Sample,
    Task,
    Text,
    as_number,
    as_text,
    content_hash,
    instant,
    is_newer,
    judge,
)

NEWEST_KNOWN = (0, 3, 298)
_ONLY_SCORE = ""
"""Stands for the scorer of a version 1 log, whose samples do not name it."""


class _Epoch(NamedTuple):
    """The little of a logged sample that the numbers need."""

    content: str
    values: Mapping[str, Any]
    metadata: Mapping[str, str]
    failed: bool
    edited: bool


_Epochs = Mapping[str, list[_Epoch]]


def read(originals: Originals) -> list[Results]:
    return [_read_log(Log(originals, name)) for name in sorted(originals.names)]


def _read_log(log: Log) -> Results:
    epochs = _epochs(log)
    header = log.header()
    name = as_text(header.eval.task)
    planned = _planned(header)
    gap = _gap(header, epochs, planned)
    numbers: list[Number] = []
    columns: dict[str, dict[str, float]] = {}
    for score in _scores(header, epochs):
        column = _Column(header, score, epochs)
        numbers.extend(column.numbers(gap))
        if column.is_numeric:
            columns.setdefault(column.name, column.by_sample)
    samples = [
        Sample(id, logged[0].content, {name: values[id] for name, values in columns.items() if id in values})
        for id, logged in sorted(epochs.items(), key=lambda item: (len(item[0]), item[0]))
    ]
    repeats = header.eval.config.epochs or 1
    settings = {"epochs": repeats, **header.plan.config, **header.eval.task_args}
    return Results(
        source=log.name,
        tasks=[Task(name, samples, tuple(columns), planned and planned // repeats, complete=gap is None)],
        numbers=numbers,
        model=as_text(header.eval.model),
        version=_version(header),
        is_subset=planned is not None and planned < repeats * (header.eval.dataset.samples or 0),
        is_mock=header.eval.model.startswith("mockllm/"),
        started=instant(header.eval.created),
        settings={as_text(f"{name}.{key}"): as_text(value) for key, value in settings.items()},
    )


def _version(header: Header) -> str | None:
    return as_text(header.eval.packages.get("inspect_ai", "")) or None


def _epochs(log: Log) -> _Epochs:
    found: dict[str, dict[int, _Epoch]] = defaultdict(dict)
    keys: set[str] | None = None
    for sample in log.samples():
        if not found and "results" in log.fields and "eval" in log.fields:
            keys = _needed_metadata(log.header())
        id = as_text(sample.id)
        if sample.epoch in found[id]:
            raise BadEvidence(f"{log.name} holds epoch {sample.epoch} of sample {id} twice.")
        scores = sample.scores or ({_ONLY_SCORE: sample.score} if sample.score else {})
        found[id][sample.epoch] = _Epoch(
            content_hash(_input(sample), sample.target),
            {name: score.value for name, score in scores.items()},
            {
                key: str(value)
                for key, value in (sample.metadata or {}).items()
                if (keys is None or key in keys) and not isinstance(value, list | dict)
            },
            failed=sample.error is not None,
            edited=any(score.history for score in scores.values()),
        )
    return {id: [logged[number] for number in sorted(logged)] for id, logged in found.items()}


def _needed_metadata(header: Header) -> set[str]:
    metrics = (metric for score in _stated_scores(header) for metric in score.metrics.values())
    return {key for metric in metrics for key in metadata_keys(metric.params or metric.options)}


def _planned(header: Header) -> int | None:
    """How many samples, counting each epoch, the log should hold."""
    if header.results and header.results.total_samples:
        return header.results.total_samples
    dataset, config = header.eval.dataset, header.eval.config
    if dataset.sample_ids:
        return len(dataset.sample_ids) * (config.epochs or 1)
    if dataset.samples and isinstance(config.limit, int | None):
        return min(dataset.samples, max(config.limit or dataset.samples, 0)) * (config.epochs or 1)
    return None


def _gap(header: Header, epochs: _Epochs, planned: int | None) -> Gap | None:
    if not epochs:
        return NO_SAMPLES
    # A run that was stopped logs the samples it broke off as errors. They never got their chance.
    stopped = header.status != "success"
    present = sum(not (stopped and epoch.failed) for logged in epochs.values() for epoch in logged)
    if planned is None:
        return SAMPLES_MISSING if stopped else Gap("declared", "no-count")
    if present < planned:
        return SAMPLES_MISSING
    listed = {as_text(id) for id in header.eval.dataset.sample_ids or ()}
    if len(listed) * (header.eval.config.epochs or 1) == planned and not listed <= set(epochs):
        return Gap("incomplete", "other-samples")
    return None


def _stated_scores(header: Header) -> tuple[StatedScore, ...]:
    if header.results is None:
        return ()
    if header.results.scorer and not header.results.scores:
        return (StatedScore(header.results.scorer.name, metrics=header.results.metrics),)
    return header.results.scores


def _scores(header: Header, epochs: _Epochs) -> list[StatedScore]:
    """The scores that the log states, and then those that only its samples have."""
    stated = _stated_scores(header)
    scorers = {score.scorer or score.name for score in stated}
    if stated:
        scorers.add(_ONLY_SCORE)
    unstated = {
        (scorer, key): None
        for logged in epochs.values()
        for epoch in logged
        for scorer, value in epoch.values.items()
        if scorer not in scorers
        for key in (value if isinstance(value, dict) else [scorer])
    }
    reducers = header.eval.config.epochs_reducer or [None]
    return [*stated, *(StatedScore(key, scorer, reducer) for scorer, key in unstated for reducer in reducers)]


def _own_metrics(defined: object) -> set[str]:
    """The names of metrics that are not Inspect's, though they may be called the same."""
    if isinstance(defined, dict) and isinstance(defined.get("name"), str):
        return {defined["name"]}
    parts = defined.values() if isinstance(defined, dict) else defined if isinstance(defined, list) else ()
    return {name for part in parts for name in _own_metrics(part)}


class _Column:
    """One score under one reducer: each sample's value, and the metrics over them."""

    def __init__(self, header: Header, score: StatedScore, epochs: _Epochs) -> None:
        self._header = header
        self._score = score
        self._scorer = score.scorer or score.name
        self._reducer = reducer_named(score.reducer or "mean")
        self._reduced: list[Reduced] = []
        self._edited = False
        self._labels = False
        self.by_sample: dict[str, float] = {}
        name = self._scorer if score.name == self._scorer else f"{self._scorer}.{score.name}"
        suffix = "" if score.reducer in (None, "mean") else f",{score.reducer}"
        self.name = as_text((name or "score") + suffix)
        for id, logged in epochs.items():
            self._add(id, logged)

    def _value(self, epoch: _Epoch) -> Value | None:
        value = epoch.values.get(self._scorer, epoch.values.get(_ONLY_SCORE))
        return scalar(value.get(self._score.name) if isinstance(value, dict) else value)

    def _add(self, id: str, logged: list[_Epoch]) -> None:
        values = [value for value in map(self._value, logged) if value is not None]
        if not values or self._reducer is None:
            return
        self._edited |= any(epoch.edited for epoch in logged)
        self._labels |= any(meaning(value) is None for value in values)
        reduced = self._reducer(values, sum(self._scorer in epoch.values for epoch in logged))
        if math.isnan(reduced):
            return
        if math.isfinite(reduced):
            self.by_sample[id] = reduced
        if self._header.eval.config.epochs_reducer == () or self._header.version == 1:
            self._reduced.extend(Reduced(to_float(value), logged[0].metadata) for value in values)
        else:
            self._reduced.append(Reduced(reduced, logged[0].metadata))

    def _metrics(self) -> Iterator[tuple[str, str | None, Mapping[str, Any], float]]:
        """Each stated metric's key, its name if it is Inspect's own, its parameters and its value."""
        spec = self._header.eval
        defined = [scorer.metrics for scorer in spec.scorers or () if scorer.name == self._scorer]
        own = _own_metrics([spec.metrics, *defined])
        for key, metric in self._score.metrics.items():
            stated = as_number(metric.value)
            if stated is not None:
                name = None if metric.name in own else metric.name.removeprefix("inspect_ai/")
                yield key, name, metric.params or metric.options, stated

    @property
    def _mean_is_stated(self) -> bool:
        return any(name and is_mean(name, params) for _, name, params, _ in self._metrics())

    @property
    def is_numeric(self) -> bool:
        """Labels that only the user's own metric understands must not pass for zeros."""
        return bool(self.by_sample) and (self._mean_is_stated or not self._labels)

    def _hint(self) -> Reason | None:
        if self._edited:
            return "edited"
        if has_threshold(self._score.reducer):
            return "threshold"
        return "newer-harness" if is_newer(_version(self._header), NEWEST_KNOWN) else None

    def numbers(self, gap: Gap | None) -> Iterator[Number]:
        task = as_text(self._header.eval.task)
        count = len(self._reduced)
        metrics = Metrics(self._reduced)
        for key, name, params, stated in self._metrics():
            recomputed = metrics.value(name, params) if name and count else None
            unknown = None
            if self._reducer is None or (count and recomputed is None):
                unknown = Gap("declared", "not-recomputable") if "bootstrap" in key else CUSTOM
            yield judge(
                as_text(f"{task}/{self.name}/{key}"),
                stated,
                recomputed,
                gap=gap or unknown,
                hint=self._hint(),
                samples=count,
                task=task,
                score=self.name if name and is_mean(name, params) else None,
            )
        if self.is_numeric and not self._score.metrics:
            mean = arithmetic.mean([one.value for one in self._reduced])
            yield judge(
                f"{task}/{self.name}/mean", None, mean, gap=gap, samples=count, task=task, score=self.name
            )


def _resolved(value: object, sample: LoggedSample) -> object:
    if isinstance(value, str) and value.startswith("attachment://"):
        return sample.attachments.get(value.removeprefix("attachment://"), value)
    return value


def _content(content: object, sample: LoggedSample) -> str:
    """A message's text. An image or a sound is given by its kind and its hash."""
    if not isinstance(content, list):
        return as_text(_resolved(content, sample))
    texts = []
    for part in content:
        kind = as_text(part.get("type")) if isinstance(part, dict) else ""
        body = _resolved(part.get(kind), sample) if kind else part
        texts.append(
            as_text(body) if kind in ("text", "reasoning") else f"[{kind} {content_hash(body)[:16]}]"
        )
    return "\n".join(texts)


def _input(sample: LoggedSample) -> str:
    """The input without its messages' ids, which are new in every run."""
    if isinstance(sample.input, str):
        return _content(sample.input, sample)
    messages = (f"{as_text(one.get('role'))}: {_content(one.get('content'), sample)}" for one in sample.input)
    return "\n\n".join(messages)


def _output(sample: LoggedSample) -> str:
    match sample.output:
        case {"choices": [{"message": {"content": content}}, *_]}:
            return _content(content, sample)
        case {"completion": completion}:
            return _content(completion, sample)
    return ""


def texts(originals: Originals) -> Iterator[Text]:
    for name in sorted(originals.names):
        header = Log(originals, name).read_header()
        seen = set()
        for sample in Log(originals, name).samples():
            parts = []
            if sample.id not in seen:
                seen.add(sample.id)
                parts += [("Input", _input(sample)), ("Choices", sample.choices), ("Target", sample.target)]
            epoch = f", epoch {sample.epoch}" if (header.eval.config.epochs or 1) > 1 else ""
            parts.append((f"Output{epoch}", _output(sample)))
            parts.append((f"Error{epoch}", (sample.error or {}).get("message")))
            for scorer, score in (sample.scores or {}).items():
                explanation = as_text(_resolved(score.explanation or "", sample))
                parts.append(
                    (f"Score by {scorer}{epoch}", f"{as_text(score.value)}\n\n{explanation}".strip())
                )
            for title, text in parts:
                if text:
                    yield Text(as_text(header.eval.task), as_text(sample.id), as_text(title), as_text(text))
