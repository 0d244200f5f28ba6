"""Where `imported-v1` differs from today's rules. It is read only to verify what was signed.

It took one rule for all versions of a harness, and said `differs` where that rule was merely assumed.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import msgspec

from benchseal.errors import BadEvidence, BenchsealError
from benchseal.format.claims import Deviation
from benchseal.format.text import counted
from benchseal.protocols.imported import aider, evidence, inspect_ai, lm_eval, swe_bench, table
from benchseal.protocols.imported.format import Reader
from benchseal.protocols.imported.inspect_log import Log, Metric, StatedScore
from benchseal.protocols.imported.inspect_metrics import has_threshold
from benchseal.protocols.imported.inspect_scores import NEWEST_RULE, Column, StatedMetric, metric_names
from benchseal.protocols.imported.lm_eval_files import results_files
from benchseal.protocols.imported.lm_eval_metrics import DEFAULT_AGGREGATIONS
from benchseal.protocols.imported.lm_eval_tasks import Aggregation, TaskRows
from benchseal.protocols.imported.originals import Originals
from benchseal.protocols.imported.results import Reason, Results, as_text, is_newer


class _InspectColumn(Column):
    def built_in_name(self, metric: Metric) -> str | None:
        spec = self.header.eval
        defined = [scorer.metrics for scorer in spec.scorers or () if scorer.name == self.scorer]
        if metric.name in metric_names([spec.metrics, *defined]):
            return None
        return metric.name.removeprefix("inspect_ai/")

    def is_percentage(self, metric: Metric) -> bool:
        return False

    def guess(self) -> None:
        return None

    def doubt(self, stated: StatedMetric) -> None:
        return None

    def is_numeric(self) -> bool:
        return bool(self.by_sample) and (not self.has_labels or any(stated.is_mean for stated in self.stated))

    def hint(self) -> Reason | None:
        if self.is_edited:
            return "edited"
        if has_threshold(self.score.reducer):
            return "threshold"
        return "newer-harness" if is_newer(self.header.inspect_version, (0, 3, 298)) else None


class _Inspect(inspect_ai.Evaluation):
    def column(self, score: StatedScore) -> Column:
        return _InspectColumn(self.header, score, self.epochs, NEWEST_RULE)

    def are_other_ids(self, listed: set[str]) -> bool:
        return not listed <= self.epochs.keys()


class _LmEvalRows(TaskRows):
    def filters_in_turn(self) -> list[str]:
        return []

    def aggregation(self, metric: str) -> Aggregation:
        listed = self.config.metric_list
        for entry in listed or ():
            if entry.metric == metric and entry.aggregation is not None:
                return Aggregation(as_text(entry.aggregation))
        return Aggregation(DEFAULT_AGGREGATIONS.get(metric, "") if listed or metric.startswith("acc") else "")

    def planned_documents(self, effective: int) -> int:
        return effective

    def size(self) -> int:
        return len(self.samples)

    def doubt(self, metric: str) -> None:
        return None


class _LmEval(lm_eval.Evaluation):
    rows = _LmEvalRows

    def nested_error(self, *_: object, **__: object) -> None:
        return None

    def group_doubt(self, *_: object, **__: object) -> None:
        return None

    def is_subset(self) -> bool:
        return any(count.effective < count.original for count in self.stated.counts.values())


class _SweBench(swe_bench.Run):
    def completed(self) -> int:
        return len(self.passed)

    def doubt(self) -> None:
        return None

    def not_tried(self) -> set[str]:
        return set()

    def is_subset(self) -> bool:
        return False


def _inspect(originals: Originals) -> list[Results]:
    return [_Inspect(Log(originals, name)).results() for name in sorted(originals.names)]


def _lm_eval(originals: Originals) -> list[Results]:
    return [_LmEval(originals, *file).results() for file in results_files(originals)]


def _aider(originals: Originals) -> list[Results]:
    printed = aider.printed_fields(originals, re.compile(r"[ -]*([a-z_0-9]+): +(.*)"))
    return aider.results(originals, printed, of_fewer=None)


def _roles(task: Sequence[table.Line]) -> Iterator[table.Role]:
    return ("totals" if line.may_be_totals else "sample" for line in task)


_READERS: dict[str, Reader] = {
    "inspect": _inspect,
    "lm-eval": _lm_eval,
    "aider": _aider,
    "swe-bench": partial(swe_bench.read, counting=_SweBench),
    "table": partial(table.read, roles=_roles),
}


def derive_units(stored: evidence.StoredEvidence) -> evidence.ImportedEvidence:
    spec = stored.plan.spec
    if spec.format not in _READERS or spec.benchmark is not None:
        raise BadEvidence("The plan has a format or a benchmark's name that imported-v1 does not have.")
    return evidence.derive_units(stored, _READERS[spec.format])


def summarise(stored: evidence.StoredEvidence) -> evidence.ImportedSummary:
    summary = evidence.summarise(stored)
    files = counted(len(stored.plan.spec.redacted), "file")
    worded = Deviation("redacted", "noted", "the original bytes", files)
    deviations = (worded if deviation.code == "redacted" else deviation for deviation in summary.deviations)
    return msgspec.structs.replace(summary, deviations=tuple(deviations))


def upgrade(
    stored: evidence.StoredEvidence, signed: evidence.ImportedSummary
) -> tuple[evidence.StoredEvidence, evidence.ImportedSummary]:
    """Read the originals again by today's rules, and note each `differs` that those clear."""
    try:
        today = evidence.derive_units(stored)
    except BenchsealError:
        return stored, evidence.summarise(stored)
    differing = {number.name for number in today.results.numbers if number.verdict == "differs"}
    accused = (number for number in signed.numbers if number.verdict == "differs")
    today = replace(today, cleared=tuple(number for number in accused if number.name not in differing))
    return today, evidence.summarise(today)
