"""lm-evaluation-harness: each results file is an evaluation, of tasks and of groups of them."""

from collections.abc import Sequence

import msgspec

from benchseal.errors import BadEvidence
from benchseal.protocols.imported import lm_eval_metrics as metrics
from benchseal.protocols.imported.format import FileKind, Format
from benchseal.protocols.imported.lm_eval_files import (
    STAMP,
    Stated,
    is_samples,
    results_files,
    samples_file,
    stated_numbers,
)
from benchseal.protocols.imported.lm_eval_tasks import NEWEST_KNOWN, TaskRows, score_name
from benchseal.protocols.imported.lm_eval_transcript import transcripts
from benchseal.protocols.imported.originals import Originals, unknown_shape
from benchseal.protocols.imported.results import (
    Gap,
    Number,
    Reason,
    Results,
    agree,
    as_number,
    as_text,
    instant,
    is_newer,
    judge,
    release,
)

_SETTINGS = ("limit", "gen_kwargs", "random_seed", "fewshot_seed", "model_dtype", "model_revision")
_MOST_LEVELS = 20
_ONLY_MEANS = (0, 4, 12)
"""Before it, a group could be aggregated by a function of the user's, which no file names."""


class Evaluation:
    rows = TaskRows

    def __init__(self, originals: Originals, source: str, stated: Stated) -> None:
        self._source = source
        self.stated = stated
        self._groups = {
            name: stated.group_subtasks.get(name, ())
            for name in stated.results
            if stated.group_subtasks.get(name) or name not in stated.configs
        }
        names = (name for name in stated.results if name not in self._groups)
        self.tasks = {name: self.rows(originals, source, stated, name) for name in names}

    def _leaves(self, group: str) -> list[str]:
        seen = {group}
        pending = [group]
        leaves: list[str] = []
        while pending:
            for name in self.stated.group_subtasks.get(pending.pop(), ()):
                if name not in seen:
                    seen.add(name)
                    (pending if self.stated.group_subtasks.get(name) else leaves).append(name)
        return leaves

    def nested_error(self, group: str, metric: str, filter: str) -> float | None:
        """A standard error as 0.4.3 pools it: over the subgroups, and not over their tasks."""
        seen = set()

        def pooled(name: str, depth: int) -> tuple[float, int] | None:
            if name in self.tasks:
                error, _ = self.tasks[name].recompute(metric, filter)
                return None if error is None else (error, self.tasks[name].size())
            if name in seen or depth > _MOST_LEVELS:
                return None
            seen.add(name)
            parts = [part for member in self._groups.get(name, ()) if (part := pooled(member, depth + 1))]
            if not parts:
                return None
            errors, sizes = zip(*parts, strict=True)
            return metrics.group_errors(errors, sizes)[0], sum(sizes)

        whole = pooled(group, 0)
        return whole[0] if whole else None

    def group_doubt(self, members: Sequence[TaskRows], metric: str, filter: str) -> Reason | None:
        """Why a group's rule is only assumed. A group differs with any task of its that does."""
        values = ((task, task.recompute(metric, filter)[0] or 0) for task in members)
        unfit = [task for task, value in values if not agree(task.stated[metric, filter], value)]
        if any(task.doubt(metric) is None for task in unfit):
            return None
        version = self.stated.lm_eval_version
        if is_newer(version, NEWEST_KNOWN):
            return "newer-harness"
        # Where a task's metrics are of different documents, the versions weigh it differently.
        is_uneven = any(len({len(values) for values in task.values.values()}) > 1 for task in members)
        is_old = (release(version) or (0, 0, 0)) < _ONLY_MEANS
        return "group-rule" if unfit or is_uneven or is_old else None

    def _group_number(self, group: str, metric: str, filter: str, stated: float) -> Number:
        """Whether a group weights its tasks by size is not recorded, so both ways are tried."""
        name = as_text(f"group {group}/{metric},{filter}")
        leaves = [self.tasks.get(leaf) for leaf in self._leaves(group)]
        members = [task for task in leaves if task and (metric, filter) in task.stated]
        parts = [member.recompute(metric, filter) for member in members]
        values = [value for value, _ in parts if value is not None]
        if not members or len(values) < len(members) or None in leaves:
            return judge(name, stated, None, gap=Gap("declared", "subtask"), task=as_text(group))
        is_error = metric.endswith("_stderr")
        sizes = [member.size() for member in members]
        by_size, by_task = (metrics.group_errors if is_error else metrics.group_means)(values, sizes)
        nested = self.nested_error(group, metric, filter) if is_error else None
        rules = (by_size, by_task, by_size if nested is None else nested)
        recomputed = next((value for value in rules if agree(stated, value)), by_size)
        gap = max((gap for _, gap in parts if gap), default=None)
        number = judge(
            name,
            stated,
            recomputed,
            gap=gap,
            doubt=self.group_doubt(members, metric, filter),
            samples=sum(sizes),
            task=as_text(group),
            score=score_name(metric, filter) if all(metric in task.means for task in members) else None,
        )
        if number.reason or is_error or agree(by_size, by_task):
            return number
        is_unweighted = agree(stated, by_task) and not agree(stated, by_size)
        return msgspec.structs.replace(number, reason="by-task" if is_unweighted else "by-size")

    def _pooled_groups(self, numbers: list[Number]) -> dict[str, tuple[str, ...]]:
        """The groups that state a mean weighted by size, and that lie in no other such group."""
        pooled = {number.task for number in numbers if number.score}
        pooled -= {number.task for number in numbers if number.reason == "by-task"}
        leaves = {group: self._leaves(group) for group in self._groups if as_text(group) in pooled}
        outermost = {}
        taken: set[str] = set()
        for group in sorted(leaves, key=lambda group: -len(leaves[group])):
            if taken.isdisjoint(leaves[group]):
                taken.update(leaves[group])
                outermost[as_text(group)] = tuple(map(as_text, leaves[group]))
        return outermost

    def is_subset(self) -> bool:
        return any(task.is_subset for task in self.tasks.values())

    def results(self) -> Results:
        stated = self.stated
        numbers = [
            self._group_number(group, *key, value)
            for group in self._groups
            for key, value in stated_numbers(stated.results[group]).items()
        ]
        numbers += [number for task in self.tasks.values() for number in task.numbers()]
        if not numbers:
            raise unknown_shape(
                self._source, "none of its results is keyed METRIC,FILTER, as from lm-eval 0.4"
            )
        return Results(
            self._source,
            [task.task() for task in self.tasks.values()],
            numbers,
            model=as_text(stated.model_name or stated.config.get("model") or "") or None,
            version=as_text(stated.lm_eval_version or "") or None,
            started=_started(self._source, stated),
            settings=_settings(stated),
            groups=self._pooled_groups(numbers),
            is_subset=self.is_subset(),
            is_mock=stated.config.get("model") == "dummy",
        )


def read(originals: Originals) -> list[Results]:
    results = []
    unused = set(filter(is_samples, originals.names))
    for source, stated in results_files(originals):
        evaluation = Evaluation(originals, source, stated)
        unused -= {samples_file(originals, name, source) for name in evaluation.tasks}
        results.append(evaluation.results())
    if unused:
        raise BadEvidence(
            f"{min(unused)} belongs to no task of a results file with the same time stamp.",
            "Give the results file that was written with it, under its own name.",
        )
    return results


def _started(source: str, stated: Stated) -> int | None:
    seconds = as_number(stated.date)
    if seconds is not None and 0 < seconds < 2**34:
        return round(seconds * 1000)
    stamp = STAMP.search(source)
    return instant(":".join(stamp.groups())) if stamp else None


def _settings(stated: Stated) -> dict[str, str]:
    settings = {key: stated.config.get(key) for key in _SETTINGS}
    settings["chat_template_sha"] = stated.chat_template_sha
    settings |= {f"{name}.num_fewshot": config.num_fewshot for name, config in stated.configs.items()}
    return {as_text(key): as_text(value) for key, value in settings.items() if value is not None}


def _same_stamp(name: str) -> list[str]:
    """Runs share folders, and the files of one run share a time stamp."""
    stamp = STAMP.search(name)
    return [f"*{stamp[0]}.json", f"samples_*_{stamp[0]}.jsonl"] if stamp else []


FORMAT = Format(
    "lm-eval",
    (
        FileKind(r"(?P<name>samples_[^/]+\d{4}-\d\d-\d\dT[\d.:-]+\.jsonl?)", brings=_same_stamp),
        FileKind(r"(?P<name>[^/]+)", keys=("results", "configs"), brings=_same_stamp),
        # The shape of 0.3, which is then named as unknown. Lighteval's files have no `config`.
        FileKind(r"(?P<name>[^/]+)", keys=("results", "versions", "config"), brings=_same_stamp),
    ),
    read,
    transcripts,
)
