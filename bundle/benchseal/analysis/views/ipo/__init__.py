"""IPO: whether each program passed and each answer was correct, and which triples differ."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Self

from benchseal.analysis.transcripts import Conversation, Part
from benchseal.analysis.view import Benchmark, Score, Setup, TaskRow, View
from benchseal.analysis.views.ipo.changes import IpoChanges, changes_between
from benchseal.analysis.views.ipo.parquet import write_parquet
from benchseal.format.records import digest
from benchseal.format.text import counted
from benchseal.protocols.ipo.pins import decode_problems
from benchseal.protocols.ipo.records import (
    PROBLEMS,
    PROGRAM_UNIT,
    SAMPLES,
    Answer,
    Extraction,
    IpoEvidence,
    IpoSummary,
    answers,
    extractions,
    program_passed,
)
from benchseal.protocols.ipo.summary import task_use
from benchseal.protocols.ipo.tasks import IpoTask, make_tasks
from benchseal.protocols.shared import model
from benchseal.protocols.shared.model import api_ms
from benchseal.wording.ipo import on_split, program_verdict, source_title


class IpoView(View[IpoEvidence, IpoSummary]):
    title = "IPO"
    factor_of = {
        "python": "software",
        "source": "inputs",
        "problems": None,
        "available": None,
        "skipped": None,
    }
    details_key = "ipo"
    folders = {"parquet": lambda view, folder: write_parquet(view.evidence, folder)}

    def scores(self) -> Sequence[Score]:
        is_reference = self.evidence.plan.spec.programs == "reference"
        programs = {
            problem: program_passed(found, is_reference=is_reference)
            for problem, found in extractions(self.evidence).items()
        }
        graded = {str(answer.task): answer.grade == "correct" for answer in answers(self.evidence)}
        return Score("programs", programs, suite="ipo programs"), Score(
            "answers", graded, suite="ipo answers"
        )

    @cached_property
    def _tasks(self) -> Mapping[str, IpoTask]:
        return {task.id: task for task in make_tasks(self.evidence.plan.spec, extractions(self.evidence))}

    def benchmarks(self) -> Sequence[Benchmark]:
        """A model is ranked by its answers and by the programs that it wrote, never by other programs."""
        spec, units = self.evidence.plan.spec, self.units_by_task()
        programs, graded = self.scores()
        found = []
        if graded.values:
            # Under one id, other programs or another seed give another question.
            questions = {task: [self._tasks[task].prompt, self._tasks[task].truth] for task in graded.values}
            asked = [units[task] for task in graded.values]
            found.append(self._benchmark(graded, digest(questions), asked))
        if spec.programs == "model" or not graded.values:
            problems = decode_problems(self.evidence.inputs[PROBLEMS])
            work = [{name: digest(problems[name]) for name in spec.problems}, spec.programs]
            own = [unit for unit in spec.program_units or spec.problems if unit in self.evidence.units]
            found.append(self._benchmark(programs, work, own))
        return found

    def _benchmark(self, score: Score, work: object, units: Sequence[str]) -> Benchmark:
        spec, times = self.evidence.plan.spec, self.time_ms()
        is_check = score.name == "programs" and spec.programs != "model"
        exchanges = model.exchanges_in([self.evidence.units[unit] for unit in units])
        use = model.task_use(spec.model, exchanges) if spec.model and not is_check else None
        return Benchmark(
            suite=f"ipo {score.name}",
            title=f"IPO {score.name}{on_split(spec) if score.name == 'answers' else ''}",
            scores=(score,),
            work=work,
            units=units,
            time_ms=sum(times[unit] for unit in units),
            cost_microusd=use.cost_microusd if use else None,
            about=f"from {source_title(spec)}",
            is_check=is_check,
        )

    def task_rows(self) -> Iterator[TaskRow]:
        """List the answers, and then the problems."""
        source, times, units = self.evidence.plan.spec.programs, self.time_ms(), self.units_by_task()
        for answer in answers(self.evidence):
            task = str(answer.task)
            detail = "cut off" if any(exchange.cut_off for exchange in answer.exchanges[-1:]) else ""
            yield TaskRow(task, answer.grade == "correct", str(answer.grade), detail, times[units[task]])
        whose = {
            "reference": "the reference",
            "samples": "a supplied program",
            "model": "the model's program",
        }
        for problem, found in extractions(self.evidence).items():
            verdict = program_verdict(found, is_reference=source == "reference")
            yield TaskRow(
                task=problem,
                passed=verdict == "passed",
                verdict=verdict,
                detail=f"{whose[source]}, {counted(len(found.triples), 'triple')}",
                time_ms=times[problem] + times.get(PROGRAM_UNIT + problem, 0),
                is_check=source != "model",
            )

    def task_parts(self, task: str) -> Iterator[Part]:
        entry = self.evidence.units[self.units_by_task()[task]]
        result = entry.result
        if isinstance(result, Answer):
            conversation = list(Conversation(self.evidence, entry).parts())
            yield from conversation
            if not any(part.text for part in conversation):
                yield Part("The question", self._tasks[task].prompt)
                yield Part("The completion that was graded", result.completion)
            yield Part("One right answer", self._tasks[task].answer)
        elif isinstance(result, Extraction):
            if written := self.evidence.units.get(PROGRAM_UNIT + task):
                yield from Conversation(self.evidence, written).parts()
            yield Part("Program", result.program)
            yield Part("Triples", "\n".join(_triple_lines(result)))
            if result.rejections:
                lines = (
                    f"{one.input or 'the tests'}: {one.reason} {one.detail}" for one in result.rejections
                )
                yield Part("Inputs that gave no triple", "\n".join(lines))

    def cost_microusd(self, tasks: Collection[str]) -> int | None:
        use = task_use(self.evidence)
        return use.cost_microusd if use else None

    def time_ms(self) -> Mapping[str, int]:
        """Probes and failed tries are not the model's time."""
        times = dict(super().time_ms())
        for unit, entry in self.evidence.units.items():
            if not isinstance(entry.result, Extraction):
                exchanges = entry.result.exchanges
                lost_ms = sum(exchange.duration_ms for exchange in exchanges) - api_ms(exchanges)
                times[unit] = max(0, times[unit] - lost_ms)
        return times

    def units_by_task(self) -> Mapping[str, str]:
        results = {unit: entry.result for unit, entry in self.evidence.units.items()}
        return {str(one.task) if isinstance(one, Answer) else unit: unit for unit, one in results.items()}

    def setup(self, other: Self) -> Setup:
        found = super().setup(other)
        found["protocol"]["split"] = self._split
        problems = decode_problems(self.evidence.inputs[PROBLEMS])
        hashes = {name: digest(problem) for name, problem in problems.items()}
        found["inputs"]["hash of"] = {**hashes, SAMPLES: self.evidence.plan.carried.get(SAMPLES)}
        return found

    def definitions(self, other: Self) -> Mapping[str, object]:
        """A question is made from a triple, so it changes with the program that was run."""
        found = dict(super().definitions(other))
        if answers(self.evidence) and self.details(other).triples:
            for task in make_tasks(self.evidence.plan.spec, extractions(self.evidence)):
                if task.id in found:
                    found[task.id] = digest(task.prompt)
        return found

    @property
    def _split(self) -> str:
        return self.evidence.plan.spec.split or "all"

    def terms(self, other: Self) -> Mapping[str, object]:
        return {**super().terms(other), "split": self._split}

    def details(self, after: Self) -> IpoChanges:
        return changes_between(self.evidence, after.evidence)


def _triple_lines(found: Extraction) -> Iterator[str]:
    for triple in found.triples:
        expected = "" if triple.is_correct else f"  (expected {triple.expected_output})"
        yield f"{found.function_name}({triple.input}) -> {triple.actual_output}{expected}"


VIEW = IpoView
