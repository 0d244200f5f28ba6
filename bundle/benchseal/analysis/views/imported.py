"""Imported results: the scores of each task, and of each group of tasks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

from benchseal.analysis.spreadsheet import to_csv
from benchseal.analysis.transcripts import Part
from benchseal.analysis.view import FACTORS, Benchmark, Score, Setup, TaskRow, View, value_text
from benchseal.protocols.imported.evidence import ImportedEvidence, ImportedSummary, within
from benchseal.protocols.imported.results import Number
from benchseal.wording import imported as wording


def _csv(view: "ImportedView") -> bytes:
    evidence = view.evidence
    names = list(dict.fromkeys(name for task in evidence.results.tasks for name in task.scores))
    rows = []
    for task in evidence.results.tasks:
        differing = wording.differences(
            [one for one in view.summary.numbers if one.task == task.name], most=1
        )
        for sample in task.samples:
            scores = evidence.units[within(task.name, sample.id)].result.scores
            rows.append((task.name, sample.id, *map(scores.get, names), view.summary.claim, differing))
    return to_csv(("task", "id", *names, "claim", "stated_differs"), rows)


class ImportedView(View[ImportedEvidence, ImportedSummary]):
    title = "Imported results"
    files = {"csv": _csv}

    @cached_property
    def _of_tasks(self) -> dict[str, dict[str, Score]]:
        found: dict[str, dict[str, Score]] = {}
        for task in self.evidence.results.tasks:
            units = [self.evidence.units[within(task.name, sample.id)] for sample in task.samples]
            found[task.name] = {}
            for name, kind in self.evidence.types[task.name].items():
                values = ((unit.id, unit.result.scores.get(name)) for unit in units)
                scored = {unit: value for unit, value in values if value is not None}
                full = within(task.name, name)
                found[task.name][name] = Score(
                    full, scored, kind.is_verdict, kind.lower_is_better, suite=full
                )
        return found

    @cached_property
    def _parts(self) -> dict[str, list[Score]]:
        """The scores of each group, over all its tasks' samples, and of each task that is in no group."""
        parts = {}
        grouped: set[str] = set()
        for group, names in self.evidence.results.groups.items():
            members = [self._of_tasks[name] for name in names if self._of_tasks.get(name)]
            shared = [name for name in (members[0] if members else ()) if all(name in one for one in members)]
            if shared:
                parts[group] = [
                    _pooled(within(group, name), [one[name] for one in members]) for name in shared
                ]
                grouped.update(names)
        alone = {name: list(own.values()) for name, own in self._of_tasks.items() if name not in grouped}
        return parts | {name: scores for name, scores in alone.items() if scores}

    def scores(self) -> Sequence[Score]:
        """Give each part's scores. A group's tasks follow, and do not gate: one of many falls by chance."""
        main = [score for scores in self._parts.values() for score in scores]
        inner = (own.values() for name, own in self._of_tasks.items() if name not in self._parts)
        return [*main, *(replace(score, gates=False, suite=None) for own in inner for score in own)]

    def scores_beside(self, other: Self) -> Sequence[Score]:
        """Pair samples by id and content. A score that is 0 or 1 only in this run is a number in both."""
        changed = self._redefined(other)
        numbers = {score.name for score in other.scores() if not score.is_verdict}
        return [
            replace(
                score,
                values={unit: value for unit, value in score.values.items() if unit not in changed},
                is_verdict=score.is_verdict and score.name not in numbers,
            )
            for score in self.scores()
        ]

    def _redefined(self, other: Self) -> set[str]:
        theirs = other.evidence.plan.inputs
        return {unit for unit, own in self.evidence.plan.inputs.items() if theirs.get(unit, own) != own}

    def definitions(self, other: Self) -> Mapping[str, object]:
        """Give each sample's content, where both runs record it."""
        theirs = other.evidence.plan.inputs
        return {unit: own for unit, own in self.evidence.plan.inputs.items() if unit in theirs}

    def content_of(self, task: str) -> str | None:
        """Samples are often just numbered, so two data sets have the same ids."""
        return self.evidence.plan.inputs.get(task)

    def differing(self, score: str) -> Number | None:
        """Find the number that the harness states for this score, if its samples give another."""
        numbers = (number for number in self.summary.numbers if number.verdict == "differs")
        return next((one for one in numbers if one.score and within(one.task, one.score) == score), None)

    @property
    def model_name(self) -> str | None:
        return self.summary.model_name

    @property
    def is_test_double(self) -> bool:
        return self.evidence.results.is_mock

    def benchmarks(self) -> Sequence[Benchmark]:
        found = []
        for name, scores in self._parts.items():
            members = set(self.evidence.results.groups.get(name, (name,)))
            tasks = [task for task in self.evidence.results.tasks if task.name in members]
            units = sorted(within(task.name, sample.id) for task in tasks for sample in task.samples)
            work = [(unit, self.evidence.plan.inputs.get(unit)) for unit in units]
            about = "imported; grading was not checked"
            title = name or wording.harness(self.summary)
            differs = wording.differences([one for one in self.summary.numbers if one.task == name])
            found.append(
                Benchmark(self.suite, title, scores, work, units, 0, None, about, stated_differs=differs)
            )
        return found

    def task_rows(self) -> Iterator[TaskRow]:
        for task in self.evidence.results.tasks:
            scores = self._of_tasks[task.name]
            for sample in task.samples:
                unit = within(task.name, sample.id)
                if not scores:
                    yield TaskRow(unit, None, "not scored", "", 0)
                    continue
                (name, main), *others = scores.items()
                is_verdict = main.is_verdict and unit in main.values
                yield TaskRow(
                    task=unit,
                    passed=bool(main.values[unit]) if is_verdict else None,
                    verdict=value_text(main, unit)
                    if main.is_verdict
                    else f"{name}: {value_text(main, unit)}",
                    detail=", ".join(f"{other}: {value_text(score, unit)}" for other, score in others),
                    time_ms=0,
                )

    def task_parts(self, task: str) -> Iterator[Part]:
        for text in self.evidence.texts():
            if within(text.task, text.sample) == task:
                yield Part(text.title, text.text)

    def setup(self, other: Self) -> Setup:
        """Give what the files say of the run. The importer's machine and software have no part in it."""
        found: Setup = {factor: {} for factor in FACTORS}
        tasks = {task.name for task in self.evidence.results.tasks}
        unshared = tuple(f"{name}." for name in tasks - {task.name for task in other.evidence.results.tasks})
        for name, value in self.evidence.results.settings.items():
            # A limit only selects samples.
            if name != "limit" and not name.startswith(unshared):
                found["model" if name.startswith("model_") else "protocol"][name] = value
        found["model"]["name"] = self.model_name
        found["software"]["harness"] = wording.harness(self.summary)
        found["inputs"]["hash of"] = self.evidence.plan.inputs
        return found


def _pooled(name: str, scores: Sequence[Score]) -> Score:
    values = {unit: value for score in scores for unit, value in score.values.items()}
    is_verdict = all(score.is_verdict for score in scores)
    return Score(name, values, is_verdict, scores[0].lower_is_better, suite=name)


VIEW = ImportedView
