"""Inspect AI: each log is one task. Its numbers are derived from the samples, never from its summaries."""

from collections import defaultdict
from collections.abc import Iterator

from benchseal.errors import BadEvidence
from benchseal.protocols.imported.format import FileKind, Format, alone
from benchseal.protocols.imported.inspect_log import Header, Log, StatedScore
from benchseal.protocols.imported.inspect_metrics import metadata_keys
from benchseal.protocols.imported.inspect_scores import ONLY_SCORE, Column, Epoch, Epochs, fitting_column
from benchseal.protocols.imported.inspect_transcript import transcripts
from benchseal.protocols.imported.originals import Originals
from benchseal.protocols.imported.results import (
    NO_SAMPLES,
    SAMPLES_MISSING,
    Gap,
    Number,
    Results,
    Sample,
    Task,
    as_text,
    instant,
    total_usage,
)


def read(originals: Originals) -> list[Results]:
    return [Evaluation(Log(originals, name)).results() for name in sorted(originals.names)]


class Evaluation:
    def __init__(self, log: Log) -> None:
        self._source = log.name
        self.epochs = _epochs(log)
        self.header = log.header()
        self._repeats = self.header.eval.config.epochs or 1
        self._planned = _planned(self.header)

    def column(self, score: StatedScore) -> Column:
        return fitting_column(self.header, score, self.epochs)

    def are_other_ids(self, listed: set[str]) -> bool:
        """R's vitals lists the samples' positions, whatever their ids."""
        if listed.isdisjoint(self.epochs) and listed == {str(n + 1) for n in range(len(listed))}:
            return False
        return not listed <= self.epochs.keys()

    def _gap(self) -> Gap | None:
        if not self.epochs:
            return NO_SAMPLES
        # A run that was stopped logs the samples it broke off as errors. They never got their chance.
        stopped = self.header.status != "success"
        present = sum(not (stopped and epoch.failed) for logged in self.epochs.values() for epoch in logged)
        if self._planned is None:
            return SAMPLES_MISSING if stopped else Gap("declared", "no-count")
        if present < self._planned:
            return SAMPLES_MISSING
        listed = {as_text(id) for id in self.header.eval.dataset.sample_ids or ()}
        if len(listed) * self._repeats == self._planned and self.are_other_ids(listed):
            return Gap("incomplete", "other-samples")
        return None

    def _scores(self) -> list[StatedScore]:
        """The scores that the log states, and then those that only its samples have."""
        stated = self.header.scores
        scorers = {score.scorer or score.name for score in stated}
        if stated:
            scorers.add(ONLY_SCORE)
        unstated = {
            (scorer, key): None
            for logged in self.epochs.values()
            for epoch in logged
            for scorer, value in epoch.values.items()
            if scorer not in scorers
            for key in (value if isinstance(value, dict) else [scorer])
        }
        reducers = self.header.eval.config.epochs_reducer or [None]
        others = [StatedScore(key, scorer, reducer) for scorer, key in unstated for reducer in reducers]
        return [*stated, *others]

    def _samples(self, columns: dict[str, dict[str, float]]) -> Iterator[Sample]:
        for id, logged in sorted(self.epochs.items(), key=lambda item: (len(item[0]), item[0])):
            scores = {name: values[id] for name, values in columns.items() if id in values}
            has_failed = any(epoch.failed for epoch in logged)
            usage = logged[0].usage if len(logged) == 1 else total_usage(epoch.usage for epoch in logged)
            yield Sample(id, logged[0].content, scores, "error" if has_failed else None, usage)

    def results(self) -> Results:
        spec, planned = self.header.eval, self._planned
        name = as_text(spec.task)
        gap = self._gap()
        numbers: list[Number] = []
        columns: dict[str, dict[str, float]] = {}
        scored = [self.column(score) for score in self._scores()]
        is_remapped = any(column.shows_remapping() for column in scored)
        for column in scored:
            column.is_remapped = is_remapped
            numbers.extend(column.numbers(gap))
            if column.is_numeric():
                columns.setdefault(column.name, column.by_sample)
        samples = list(self._samples(columns))
        settings = {"epochs": self._repeats, **self.header.plan.config, **spec.task_args}
        return Results(
            source=self._source,
            tasks=[Task(name, samples, tuple(columns), planned and planned // self._repeats, gap is None)],
            numbers=numbers,
            model=as_text(spec.model),
            version=self.header.inspect_version,
            is_subset=planned is not None and planned < self._repeats * (spec.dataset.samples or 0),
            is_mock=spec.model.startswith("mockllm/"),
            started=instant(spec.created),
            settings={as_text(f"{name}.{key}"): as_text(value) for key, value in settings.items()},
        )


def _epochs(log: Log) -> Epochs:
    by_id: dict[str, dict[int, Epoch]] = defaultdict(dict)
    keys: set[str] | None = None
    for sample in log.samples():
        if not by_id and "results" in log.fields and "eval" in log.fields:
            keys = _needed_metadata(log.header())
        id = as_text(sample.id)
        if sample.epoch in by_id[id]:
            raise BadEvidence(f"{log.name} holds epoch {sample.epoch} of sample {id} twice.")
        scores = sample.scores or ({ONLY_SCORE: sample.score} if sample.score else {})
        by_id[id][sample.epoch] = Epoch(
            sample.content(),
            {name: score.value for name, score in scores.items()},
            {
                key: str(value)
                for key, value in (sample.metadata or {}).items()
                if (keys is None or key in keys) and not isinstance(value, list | dict)
            },
            failed=sample.error is not None,
            edited=any(score.history for score in scores.values()),
            usage=sample.usage(),
        )
    return {id: [logged[number] for number in sorted(logged)] for id, logged in by_id.items()}


def _needed_metadata(header: Header) -> set[str]:
    metrics = (metric for score in header.scores for metric in score.metrics.values())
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


FORMAT = Format(
    "Inspect AI",
    (
        FileKind(r"(?P<name>[^/]+\.eval)", brings=alone),
        FileKind(r"(?P<name>[^/]+)", keys=("eval.task", "eval.model"), brings=alone),
    ),
    read,
    transcripts,
)
