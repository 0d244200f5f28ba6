"""Imported results: the scores of each task, and of each group of tasks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from benchseal.analysis.imported_samples import sections
from benchseal.analysis.results import Result, Task
from benchseal.analysis.scores import Cause, Score
from benchseal.analysis.spreadsheet import to_csv
from benchseal.analysis.transcripts import Part, message_parts
from benchseal.analysis.view import TaskRow, View, score_of, task_row
from benchseal.format.records import digest
from benchseal.protocols.imported.evidence import ImportedEvidence, ImportedSummary, within
from benchseal.protocols.imported.results import Number, Sample
from benchseal.protocols.shared.model_use import ModelUse
from benchseal.wording import imported as wording


def _csv(view: "ImportedView") -> bytes:
    evidence = view.evidence
    names = list(dict.fromkeys(name for task in evidence.results.tasks for name in task.scores))
    rows = []
    for task in evidence.results.tasks:
        differing = wording.differences(view.differing[task.name], most=1)
        for sample in task.samples:
            scores = evidence.units[within(task.name, sample.id)].result.scores
            rows.append((task.name, sample.id, *map(scores.get, names), view.summary.claim, differing))
    return to_csv(("task", "id", *names, "claim", "stated_differs"), rows)


class ImportedView(View[ImportedEvidence, ImportedSummary]):
    title = "Imported results"
    files = {"csv": _csv}

    @cached_property
    def _units(self) -> dict[str, list[str]]:
        """Each task's samples."""
        tasks = self.evidence.results.tasks
        return {task.name: [within(task.name, sample.id) for sample in task.samples] for task in tasks}

    @cached_property
    def _samples(self) -> dict[str, Sample]:
        tasks = self.evidence.results.tasks
        return {within(task.name, sample.id): sample for task in tasks for sample in task.samples}

    @cached_property
    def _of_tasks(self) -> dict[str, dict[str, Score]]:
        scores: dict[str, dict[str, Score]] = {task: {} for task in self._units}
        for task, units in self._units.items():
            for name, kind in self.evidence.types[task].items():
                values = {unit: self.evidence.units[unit].result.scores.get(name) for unit in units}
                # One that has no value is counted as unscored, which says that it is not in the denominator.
                failed = (unit for unit in units if self._samples[unit].absence == "error")
                causes: dict[str, Cause] = {unit: "error" for unit in failed if values[unit] is not None}
                full, lower = within(task, name), kind.lower_is_better
                scores[task][name] = score_of(
                    full, values, causes, is_verdict=kind.is_verdict, lower_is_better=lower, series=full
                )
        return scores

    @cached_property
    def _benchmarks(self) -> dict[str, tuple[Sequence[str], list[Score]]]:
        """The tasks and scores of each group, and of each task that is in no group.

        A group's own scores are over all its samples. Its tasks' follow, and do not gate: one of many falls
        by chance.
        """
        groups: dict[str, tuple[Sequence[str], list[Score]]] = {}
        for group, names in self.evidence.results.groups.items():
            tasks = [name for name in names if self._of_tasks.get(name)]
            members = [self._of_tasks[task] for task in tasks]
            shared = [name for name in (members[0] if members else ()) if all(name in own for own in members)]
            whole = [_joined(within(group, name), [own[name] for own in members]) for name in shared]
            parts = [
                replace(score, gate=None, series=None, is_part=True)
                for own in members
                for score in own.values()
            ]
            if whole:
                groups[group] = tasks, whole + parts
        grouped = {task for tasks, _ in groups.values() for task in tasks}
        alone = {task: own for task, own in self._of_tasks.items() if own and task not in grouped}
        return groups | {task: ((task,), list(own.values())) for task, own in alone.items()}

    @cached_property
    def differing(self) -> Mapping[str, list[Number]]:
        """By task, the numbers that the harness states otherwise than its samples give."""
        numbers = defaultdict(list)
        for number in self.summary.numbers:
            if number.verdict == "differs":
                numbers[number.task].append(number)
        return numbers

    def scores(self) -> Sequence[Score]:
        scores = (score for _, own in self._benchmarks.values() for score in own)
        return sorted(scores, key=lambda score: score.is_part)

    def task(self, name: str, unit: str) -> Task:
        """Two data sets can have the same ids, so the question counts too, where the files hold it."""
        content = self.evidence.plan.inputs.get(name)
        usage = self._samples[unit].usage
        use = None
        if usage.input_tokens is not None or usage.cost is not None:
            cost = None if usage.cost is None else round(usage.cost * 10**6)
            tokens = round(usage.input_tokens or 0), round(usage.output_tokens or 0)
            use = ModelUse(input_tokens=tokens[0], output_tokens=tokens[1], cost_microusd=cost)
        time_ms = round(1000 * (usage.seconds or 0))
        return Task(unit, {"its input": content} if content else {}, time_ms=time_ms, use=use)

    @property
    def model_name(self) -> str | None:
        return self.summary.model_name

    def terms(self) -> dict[str, object]:
        return {"mock-model": self.evidence.results.is_mock}

    def settings(self) -> dict[str, object]:
        """Give what the files say of the run. The importer's machine and software have no part in it."""
        stated = self._stated[None]
        return {**stated, "model.name": self.model_name, "software.harness": wording.harness(self.summary)}

    @cached_property
    def _stated(self) -> Mapping[str | None, dict[str, object]]:
        """The files' settings by the task that they are for, and under None those of all tasks."""
        by_task: dict[str | None, dict[str, object]] = defaultdict(dict)
        for name, value in self.evidence.results.settings.items():
            prefixes = (name[:place] for place, sign in enumerate(name) if sign == ".")
            task = next((prefix for prefix in prefixes if prefix in self._units), None)
            # A limit only selects samples.
            if name != "limit":
                by_task[task][f"{'model' if name.startswith('model_') else 'protocol'}.{name}"] = value
        return by_task

    def benchmarks(self, whole: Result) -> Sequence[Result]:
        settings = dict(whole.settings)
        if self.model_name is None and whole.source.name is None:
            # Nothing says that two such runs are of one model, so they are never pooled as repeats.
            files = self.evidence.plan.spec.files
            settings["model.unnamed"] = f"{min(files)} ({digest(files)[:6]})"
        results = []
        for name, (tasks, scores) in self._benchmarks.items():
            stated = {key: value for task in tasks for key, value in self._stated[task].items()}
            differing = [number for own in dict.fromkeys((name, *tasks)) for number in self.differing[own]]
            units = (unit for task in tasks for unit in self._units[task])
            tried = [unit for unit in units if self._samples[unit].absence != "not-tried"]
            result = replace(
                whole,
                title=name or self.evidence.benchmark or wording.harness(self.summary),
                benchmark=None if name else self.evidence.benchmark,
                about="imported; grading was not checked",
                scores=scores,
                tasks={unit: whole.tasks[unit] for unit in tried},
                settings={**settings, **stated},
                stated_differs=wording.differences(differing),
            )
            results.append(result)
        return results

    def task_rows(self) -> Iterator[TaskRow]:
        for task, units in self._units.items():
            scores = self._of_tasks[task]
            for unit in units:
                yield task_row(unit, scores or {task: Score(task, {})}, self.tasks[unit].time_ms)

    def task_parts(self, task: str) -> Iterator[Part]:
        for transcript in self.evidence.transcripts():
            if within(transcript.task, transcript.sample) == task:
                for section in sections(transcript):
                    yield from [section] if isinstance(section, Part) else message_parts(section)
        if used := wording.usage_text(self._samples[task].usage):
            yield Part(f"It took {used}")


def _joined(name: str, scores: Sequence[Score]) -> Score:
    values = {unit: value for score in scores for unit, value in score.values.items()}
    unanswered = {unit: cause for score in scores for unit, cause in score.unanswered.items()}
    is_verdict = all(score.is_verdict for score in scores)
    return Score(name, values, is_verdict, scores[0].lower_is_better, unanswered, series=name)


VIEW = ImportedView
