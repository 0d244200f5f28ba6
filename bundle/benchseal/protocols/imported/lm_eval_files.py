"""lm-evaluation-harness's files: a results file and each task's samples file, joined by their time stamp."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from benchseal.format.records import Count
from benchseal.protocols.imported.originals import Originals, Shape, read_json, shaped
from benchseal.protocols.imported.results import as_number

STAMP = re.compile(r"(\d{4}-\d\d-\d\dT\d\d)[-:](\d\d)[-:](\d\d)(?:\.\d+)?(?=\.jsonl?$)", re.ASCII)


class ListedMetric(Shape, frozen=True):
    metric: Any = None
    """A name, or the source of a function."""
    aggregation: Any = None


class TaskConfig(Shape, frozen=True):
    metric_list: tuple[ListedMetric, ...] | None = None
    filter_list: Any = None
    output_type: Any = None
    num_fewshot: Any = None


class Counts(Shape, frozen=True):
    effective: Count
    original: Count = 0


class Stated(Shape, frozen=True):
    results: dict[str, dict[str, Any]]
    configs: dict[str, TaskConfig]
    config: dict[str, Any] = {}  # noqa: RUF012
    group_subtasks: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    counts: dict[str, Counts] = msgspec.field(default={}, name="n-samples")
    higher_is_better: dict[str, dict[str, Any]] = {}  # noqa: RUF012
    task_hashes: dict[str, str] = {}  # noqa: RUF012
    lm_eval_version: str | None = None
    model_name: str | None = None
    chat_template_sha: str | None = None
    date: Any = None


class Row(Shape, frozen=True):
    doc_id: int | str
    filter: str | None = None
    doc: Any = None
    doc_hash: str = ""
    prompt_hash: str = ""
    target_hash: str = ""


def is_samples(name: str) -> bool:
    """In June 2024 a samples file ended in `.json`."""
    return name.endswith(".jsonl") or (name.startswith("samples_") and STAMP.search(name) is not None)


def samples_file(originals: Originals, task: str, results_file: str) -> str | None:
    stamp = STAMP.search(results_file)
    names = [f"samples_{task}_{stamp[0]}{suffix}" for suffix in (".jsonl", ".json")] if stamp else []
    return next((name for name in names if name in originals.names), None)


def results_files(originals: Originals) -> Iterator[tuple[str, Stated]]:
    for name in sorted(originals.names):
        if not is_samples(name):
            yield name, shaped(read_json(originals, name), Stated, name)


def stated_numbers(results: Mapping[str, Any]) -> dict[tuple[str, str], float]:
    """The numbers of a task or a group, by metric and filter. A standard error of "N/A" is none."""
    numbers = {}
    for key, value in results.items():
        metric, comma, filter = key.rpartition(",")
        number = as_number(value)
        if comma and number is not None:
            numbers[metric, filter] = number
    return numbers


def filters_in_turn(config: TaskConfig, stated: list[str]) -> list[str]:
    """The filters in the order in which a document's rows are written. Before 0.4.7 no row names its own."""
    listed = config.filter_list if isinstance(config.filter_list, list) else []
    names = [entry.get("name") for entry in listed if isinstance(entry, dict)]
    is_same = len(names) == len(stated) and all(name in names for name in stated)
    return sorted(stated, key=names.index) if is_same else []
