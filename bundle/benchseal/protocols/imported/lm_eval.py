"""lm-evaluation-harness: a results file and each task's samples file, joined by their time stamp."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from benchseal.errors import BadEvidence
from benchseal.format.records import Count
from benchseal.protocols.imported import lm_eval_metrics as metrics
from benchseal.protocols.imported.originals import (
    Originals,
    Shape,
    check_count,
    json_lines,
    read_json,
    shaped,
    unknown_shape,
)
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
    agree,
    as_number,
    as_text,
    content_hash,
    instant,
    is_newer,
    judge,
)

NEWEST_KNOWN = (0, 4, 13)
STAMP = re.compile(r"(\d{4}-\d\d-\d\dT\d\d)[-:](\d\d)[-:](\d\d)(?:\.\d+)?(?=\.jsonl?$)", re.ASCII)

_UNNAMED = ""
"""The filter of a row from before 0.4.7, in a task that has several."""
_SETTINGS = ("limit", "gen_kwargs", "random_seed", "fewshot_seed", "model_dtype", "model_revision")


class _Metric(Shape, frozen=True):
    metric: Any = None
    aggregation: Any = None


class _TaskConfig(Shape, frozen=True):
    metric_list: tuple[_Metric, ...] | None = None
    num_fewshot: Any = None


class _Counts(Shape, frozen=True):
    effective: Count
    original: Count = 0


class _Stated(Shape, frozen=True):
    results: dict[str, dict[str, Any]]
    configs: dict[str, _TaskConfig]
    config: dict[str, Any] = {}  # noqa: RUF012
    group_subtasks: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    counts: dict[str, _Counts] = msgspec.field(default={}, name="n-samples")
    higher_is_better: dict[str, dict[str, Any]] = {}  # noqa: RUF012
    task_hashes: dict[str, str] = {}  # noqa: RUF012
    lm_eval_version: str | None = None
    model_name: str | None = None
    chat_template_sha: str | None = None
    date: Any = None


class _Row(Shape, frozen=True):
    doc_id: int | str
    filter: str | None = None
    doc: Any = None
    doc_hash: str = ""
    prompt_hash: str = ""
    target_hash: str = ""


def samples_file(task: str, results_file: str) -> str | None:
    stamp = STAMP.search(results_file)
    return f"samples_{task}_{stamp[0]}.jsonl" if stamp else None


def _results_files(originals: Originals) -> Iterator[tuple[str, _Stated]]:
    for name in sorted(originals.names):
        if not name.endswith(".jsonl"):
            yield name, shaped(read_json(originals, name), _Stated, name)


def _stated_numbers(results: Mapping[str, Any]) -> dict[tuple[str, str], float]:
    """The numbers of a task or a group, by metric and filter. A standard error of "N/A" is none."""
    found = {}
    for key, value in results.items():
        metric, comma, filter = key.rpartition(",")
        number = as_number(value)
        if comma and number is not None:
            found[metric, filter] = number
    return found


class _Task:
    def __init__(self, originals: Originals, source: str, stated: _Stated, name: str) -> None:
        self.name = name
        self._file = stated
        self.stated = _stated_numbers(stated.results[name])
        self.values: dict[tuple[str, str], list[metrics.RowValue]] = defaultdict(list)
        self.samples: dict[str, Sample] = {}
        self._documents: dict[str, set[str]] = defaultdict(set)
        self._hash = hashlib.sha256()
        self._filters = list(dict.fromkeys(filter for _, filter in self.stated))
        self._metrics = list(dict.fromkeys(metric for metric, _ in self.stated if not self._error_of(metric)))
        self.means = [metric for metric in self._metrics if self._aggregation(metric) in metrics.MEANS]
        self.planned = stated.counts[name].effective if name in stated.counts else None
        file = samples_file(name, source)
        if file is not None and file in originals.names:
            for place, row in json_lines(originals, file):
                self._add(shaped(row, _Row, place), row)
                check_count(len(self.samples), file)

    def _error_of(self, metric: str) -> str | None:
        """The metric of which this is the standard error, if it is one."""
        return metric.removesuffix("_stderr") if metric.endswith("_stderr") else None

    def _aggregation(self, metric: str) -> str:
        """The name that the task gives. It can be Python source, which is only ever compared as text."""
        listed = self._file.configs[self.name].metric_list
        for entry in listed or ():
            if entry.metric == metric and entry.aggregation is not None:
                return as_text(entry.aggregation)
        return metrics.DEFAULT_AGGREGATIONS.get(metric, "") if listed or metric.startswith("acc") else ""

    def _add(self, row: _Row, fields: Mapping[str, Any]) -> None:
        id = as_text(row.doc_id)
        filter = row.filter or (self._filters[0] if len(self._filters) == 1 else _UNNAMED)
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
                self.samples[id].scores[_score_name(metric, filter)] = value

    @property
    def gap(self) -> Gap | None:
        listed_hash = self._file.task_hashes.get(self.name)
        if not self.samples and listed_hash is None:
            return NO_SAMPLES
        if not self.samples or len(self.samples) < (self.planned or 0):
            return SAMPLES_MISSING
        if _UNNAMED not in self._documents and any(
            len(self._documents.get(filter, ())) < len(self.samples) for filter in self._filters
        ):
            return SAMPLES_MISSING
        if listed_hash not in (None, self._hash.hexdigest()) or len(self.samples) > (
            self.planned or math.inf
        ):
            return Gap("incomplete", "other-samples")
        if _UNNAMED in self._documents and self._filters:
            return Gap("declared", "unnamed-filter")
        return Gap("declared", "no-count") if self.planned is None else None

    def recompute(self, metric: str, filter: str) -> tuple[float | None, Gap | None]:
        """A number from the rows, and why it cannot be held against the stated one, if so."""
        of = self._error_of(metric)
        aggregation = self._aggregation(of or metric)
        unknown = Gap("declared", "not-recomputable") if metrics.is_built_in(aggregation) else CUSTOM
        # Other errors are bootstrapped, and the median was taken without sorting before 0.4.12.
        if (of and aggregation != "mean") or (
            aggregation == "median" and not is_newer(self._file.lm_eval_version, (0, 4, 11))
        ):
            return None, self.gap or unknown
        value = metrics.aggregate("stderr" if of else aggregation, self.values[of or metric, filter])
        return value, self.gap or (unknown if value is None else None)

    def numbers(self, hint: Reason | None) -> Iterator[Number]:
        for (metric, filter), stated in self.stated.items():
            value, gap = self.recompute(metric, filter)
            yield judge(
                as_text(f"{self.name}/{metric},{filter}"),
                stated,
                value,
                gap=gap,
                hint=hint,
                samples=len(self.values[self._error_of(metric) or metric, filter]),
                task=as_text(self.name),
                score=_score_name(metric, filter) if metric in self.means else None,
            )

    def task(self) -> Task:
        used = {name for sample in self.samples.values() for name in sample.scores}
        names = {_score_name(*key): key[0] for key in self.stated if _score_name(*key) in used}
        directions = self._file.higher_is_better.get(self.name, {})
        return Task(
            as_text(self.name),
            sorted(self.samples.values(), key=lambda sample: (len(sample.id), sample.id)),
            tuple(names),
            self.planned,
            complete=self.gap is None,
            lower_is_better=tuple(name for name, metric in names.items() if directions.get(metric) is False),
        )


def _score_name(metric: str, filter: str) -> str:
    return as_text(metric if filter == "none" else f"{metric},{filter}")


def _leaves(group: str, stated: _Stated) -> list[str]:
    seen = {group}
    pending = [group]
    leaves: list[str] = []
    while pending:
        for name in stated.group_subtasks[pending.pop()]:
            if name not in seen:
                seen.add(name)
                (pending if stated.group_subtasks.get(name) else leaves).append(name)
    return leaves


def _group_numbers(group: str, stated: _Stated, tasks: Mapping[str, _Task]) -> Iterator[Number]:
    """Whether a group weights its tasks by size is not recorded, so both ways are tried."""
    leaves = _leaves(group, stated)
    for (metric, filter), value in _stated_numbers(stated.results[group]).items():
        name = as_text(f"group {group}/{metric},{filter}")
        members = [tasks[leaf] for leaf in leaves if leaf in tasks and (metric, filter) in tasks[leaf].stated]
        parts = [member.recompute(metric, filter) for member in members]
        values = [part for part, _ in parts if part is not None]
        if not members or len(values) < len(members) or not set(leaves) <= set(tasks):
            yield judge(name, value, None, gap=Gap("declared", "subtask"), task=as_text(group))
            continue
        sizes = [len(member.samples) for member in members]
        combine = metrics.group_errors if metric.endswith("_stderr") else metrics.group_means
        by_size, by_task = combine(values, sizes)
        unweighted = agree(value, by_task) and not agree(value, by_size)
        gap = max((gap for _, gap in parts if gap), default=None)
        number = judge(
            name,
            value,
            by_task if unweighted else by_size,
            gap=gap,
            samples=sum(sizes),
            task=as_text(group),
            score=_score_name(metric, filter) if all(metric in one.means for one in members) else None,
        )
        if gap is None and combine is metrics.group_means and not agree(by_size, by_task):
            number = msgspec.structs.replace(number, reason="by-task" if unweighted else "by-size")
        yield number


def read(originals: Originals) -> list[Results]:
    found = []
    unused = {name for name in originals.names if name.endswith(".jsonl")}
    for source, stated in _results_files(originals):
        groups = [
            name for name in stated.results if stated.group_subtasks.get(name) or name not in stated.configs
        ]
        tasks = {
            name: _Task(originals, source, stated, name) for name in stated.results if name not in groups
        }
        unused -= {samples_file(name, source) for name in tasks}
        hint: Reason | None = "newer-harness" if is_newer(stated.lm_eval_version, NEWEST_KNOWN) else None
        stated.group_subtasks.update({name: () for name in groups if name not in stated.group_subtasks})
        numbers = [number for group in groups for number in _group_numbers(group, stated, tasks)]
        numbers += [number for task in tasks.values() for number in task.numbers(hint)]
        if not numbers:
            raise unknown_shape(source, "none of its results is keyed METRIC,FILTER, as from lm-eval 0.4")
        found.append(
            Results(
                source,
                [task.task() for task in tasks.values()],
                numbers,
                model=as_text(stated.model_name or stated.config.get("model") or "") or None,
                version=as_text(stated.lm_eval_version or "") or None,
                started=_started(source, stated),
                settings=_settings(stated),
                groups=_pooled_groups(groups, stated, numbers),
                is_subset=any(count.effective < count.original for count in stated.counts.values()),
                is_mock=stated.config.get("model") == "dummy",
            )
        )
    if unused:
        raise BadEvidence(
            f"{min(unused)} belongs to no task of a results file with the same time stamp.",
            "Give the results file that was written with it, under its own name.",
        )
    return found


def _pooled_groups(groups: list[str], stated: _Stated, numbers: list[Number]) -> dict[str, tuple[str, ...]]:
    """The groups that state a mean weighted by size, and that lie in no other such group."""
    pooled = {number.task for number in numbers if number.score} - {
        number.task for number in numbers if number.reason == "by-task"
    }
    leaves = {group: _leaves(group, stated) for group in groups if as_text(group) in pooled}
    outermost = {}
    taken: set[str] = set()
    for group in sorted(leaves, key=lambda group: -len(leaves[group])):
        if taken.isdisjoint(leaves[group]):
            taken.update(leaves[group])
            outermost[as_text(group)] = tuple(map(as_text, leaves[group]))
    return outermost


def _started(source: str, stated: _Stated) -> int | None:
    seconds = as_number(stated.date)
    if seconds is not None and 0 < seconds < 2**34:
        return round(seconds * 1000)
    stamp = STAMP.search(source)
    return instant(":".join(stamp.groups())) if stamp else None


def _settings(stated: _Stated) -> dict[str, str]:
    settings = {key: stated.config.get(key) for key in _SETTINGS}
    settings["chat_template_sha"] = stated.chat_template_sha
    settings |= {f"{name}.num_fewshot": config.num_fewshot for name, config in stated.configs.items()}
    return {as_text(key): as_text(value) for key, value in settings.items() if value is not None}


def _requests(row: Mapping[str, Any]) -> list[list[Any]]:
    """The arguments of each request. Before 0.4.3 they are lists, and later dicts."""
    arguments = row.get("arguments")
    requests = arguments.values() if isinstance(arguments, dict) else arguments
    if not isinstance(arguments, dict | list):
        return []
    lists = [list(one.values()) if isinstance(one, dict) else one for one in requests or ()]
    return [one for one in lists if isinstance(one, list) and one]


def _first(value: object) -> object:
    while isinstance(value, list) and value:
        value = value[0]
    return value


def _parts(row: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    requests = _requests(row)
    yield "Input", requests[0][0] if requests else row.get("doc")
    yield "Target", row.get("target")
    replies = row.get("resps")
    if not isinstance(replies, list):
        return
    if len(replies) == len(requests) and all(len(one) > 1 and isinstance(one[1], str) for one in requests):
        pairs = zip(requests, replies, strict=True)
        lines = (f"{as_text(_first(reply))}\t{request[1]}" for request, reply in pairs)
        yield "Output: the log-likelihood of each continuation", "\n".join(lines)
        return
    for reply in replies:
        for repeat in reply if isinstance(reply, list) else [reply]:
            yield "Output", repeat


def texts(originals: Originals) -> Iterator[Text]:
    for source, stated in _results_files(originals):
        for task, results in stated.results.items():
            file = samples_file(task, source)
            if file is None or file not in originals.names:
                continue
            names = {metric for metric, _ in _stated_numbers(results)}
            seen = set()
            for _, row in json_lines(originals, file):
                id = as_text(row["doc_id"])
                parts = [] if id in seen else list(_parts(row))
                seen.add(id)
                filter = row.get("filter") or "none"
                suffix = "" if filter == "none" else f", filter {filter}"
                if suffix:
                    parts.append((f"Answer{suffix}", _first(row.get("filtered_resps"))))
                parts.append((f"Metrics as logged{suffix}", {name: row[name] for name in names & set(row)}))
                for title, text in parts:
                    if text is not None:
                        yield Text(as_text(task), id, as_text(title), as_text(text))
