"""IPO: whether each program passed and each answer was correct, and which triples differ."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from msgspec import structs

from benchseal.analysis.results import Result, Task
from benchseal.analysis.scores import Score
from benchseal.analysis.tolerances import EXACT, Tolerance
from benchseal.analysis.transcripts import Conversation, Part
from benchseal.analysis.view import TaskRow, View, score_of
from benchseal.errors import CannotProceed
from benchseal.format.atomic import drafted, refuse_to_overwrite
from benchseal.format.records import digest
from benchseal.format.text import counted, some
from benchseal.protocols.ipo.pins import decode_problems
from benchseal.protocols.ipo.records import (
    KINDS,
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
from benchseal.protocols.ipo.rows import task_rows
from benchseal.protocols.ipo.tasks import IpoTask, make_tasks
from benchseal.protocols.shared.model import REFUSALS, exchanges_in, unanswered_in
from benchseal.protocols.shared.model_use import api_ms
from benchseal.wording.ipo import on_split, program_verdict, source_title

SPLITS = ("train", "test")


def write_parquet(evidence: IpoEvidence, folder: Path) -> dict[Path, int]:
    """Write `SPLIT/KIND.parquet` for veRL and TRL wherever there are tasks, and count each file's rows."""
    import pyarrow
    import pyarrow.parquet

    paths = {(split, f"ipo/{kind}"): folder / split / f"{kind}.parquet" for split in SPLITS for kind in KINDS}
    tables: dict[Path, list[dict[str, Any]]] = {}
    for row in task_rows(evidence):
        tables.setdefault(paths[row["extra_info"]["split"], row["data_source"]], []).append(row)
    if not tables:
        raise CannotProceed("This run has no IPO tasks to export.", "Its ipo/summary.json says why.")
    # A file that an earlier export left would be read as part of this one.
    for path in paths.values():
        refuse_to_overwrite(path, "Export into a new folder.")
    with ExitStack() as drafts:
        for path, rows in tables.items():
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), drafts.enter_context(drafted(path)))
    return {path: len(tables[path]) for path in paths.values() if path in tables}


class IpoView(View[IpoEvidence, IpoSummary]):
    title = "IPO"
    factor_of = {
        "python": "software",
        "source": "inputs",
        "problems": None,
        "available": None,
        "skipped": None,
        "split": None,
    }
    folders = {"parquet": lambda view, folder: write_parquet(view.evidence, folder)}

    def scores(self) -> Sequence[Score]:
        """The answers lead, if there are any: the programs are seldom the model's."""
        evidence = self.evidence
        is_reference = evidence.plan.spec.programs == "reference"
        programs = {
            problem: program_passed(extraction, is_reference=is_reference)
            for problem, extraction in extractions(evidence).items()
        }
        written = {name: list(exchanges_in(evidence.units.get(PROGRAM_UNIT + name))) for name in programs}
        unwritten = {name: unanswered_in(exchanges) for name, exchanges in written.items()}
        graded = {str(answer.task): answer.grade == "correct" for answer in answers(evidence)}
        causes = {str(answer.task): unanswered_in(answer.exchanges) for answer in answers(evidence)}
        return (
            score_of("programs", programs, unwritten, series="ipo programs"),
            score_of("answers", graded, causes, series="ipo answers", leads=True),
        )

    @cached_property
    def _questions(self) -> Mapping[str, IpoTask]:
        return {task.id: task for task in make_tasks(self.evidence.plan.spec, extractions(self.evidence))}

    @cached_property
    def _problems(self) -> Mapping[str, object]:
        return decode_problems(self.evidence.inputs[PROBLEMS])

    def units_by_task(self) -> Mapping[str, str]:
        results = ((unit, entry.result) for unit, entry in self.evidence.units.items())
        asked = {own.task: unit for unit, own in results if isinstance(own, Answer) and own.task is not None}
        return {problem: problem for problem in extractions(self.evidence)} | asked

    def _asked(self, name: str, unit: str) -> Task:
        """Describe a unit that asked the model. Probes and failed tries are not the model's time."""
        task = super().task(name, unit)
        exchanges = list(exchanges_in(self.evidence.units[unit]))
        lost_ms = sum(exchange.duration_ms for exchange in exchanges) - api_ms(exchanges)
        return structs.replace(task, time_ms=max(0, task.time_ms - lost_ms))

    def task(self, name: str, unit: str) -> Task:
        """Under one id, other programs or another seed give another question."""
        entry = self.evidence.units[unit]
        record = entry.result
        if isinstance(record, Answer):
            question = self._questions[name]
            grade = "refused" if record.grade in REFUSALS else record.grade
            return structs.replace(
                self._asked(name, unit),
                content={"its question": digest([question.prompt, question.truth])},
                kind=record.kind,
                grade="timeout" if unanswered_in(record.exchanges) == "timeout" else grade,
                output=digest(record.completion),
            )
        assert isinstance(record, Extraction)
        is_written = PROGRAM_UNIT + name in self.evidence.units
        task = self._asked(name, PROGRAM_UNIT + name) if is_written else Task(unit)
        return structs.replace(
            task,
            unit=unit,
            content={"its input": digest(self._problems[name])},
            output=digest([record.program, record.triples]),
            time_ms=task.time_ms + entry.duration_ms,
        )

    def terms(self) -> dict[str, object]:
        return super().terms() | {"split": self.evidence.plan.spec.split or "all"}

    def settings(self) -> dict[str, object]:
        plan = self.evidence.plan
        return super().settings() | {
            "protocol.split": plan.spec.split or "all",
            "inputs.samples": plan.carried.get(SAMPLES),
        }

    def tolerance(self, score: Score) -> Tolerance:
        is_the_models = score.leads or self.evidence.plan.spec.programs == "model"
        return Tolerance(0.05) if is_the_models else EXACT

    def contradictions(self, again: Self) -> Iterator[str]:
        """One program gives the same triples, but for a test so slow that it times out on some machines."""
        ours = extractions(again.evidence)
        same = {
            name: own for name, own in extractions(self.evidence).items() if own.program == ours[name].program
        }
        other = [name for name, own in same.items() if own.triples != ours[name].triples]
        if len(other) > len(same) // 100:
            yield f"the same programs give other triples: {some(other)}"

    def benchmarks(self, whole: Result) -> Sequence[Result]:
        """A model is ranked by its answers and by the programs that it wrote, never by other programs."""
        spec = self.evidence.plan.spec

        def part(score: Score, outputs: str) -> Result:
            tasks = {name: whole.tasks[name] for name in score.values}
            units = {unit for task in tasks.values() for unit in (task.unit, PROGRAM_UNIT + task.unit)}
            return replace(
                whole,
                suite=f"ipo {score.name}",
                title=f"IPO {score.name}{on_split(spec) if score.leads else ''}",
                about=f"from {source_title(spec)}",
                scores=(score,),
                tasks=tasks,
                outputs=outputs,
                wall_ms=self.wall_ms(units & self.evidence.units.keys()),
            )

        programs, graded = part(whole.scores[0], "triples"), part(whole.scores[1], "replies")
        programs = replace(programs, terms={**whole.terms, "programs": spec.programs})
        if spec.programs != "model":
            programs = replace(programs, is_check=True, model=None, understated="")
        # The other jobs only ran the programs.
        settings = {name: value for name, value in whole.settings.items() if name != "machine.jobs"}
        graded = replace(graded, jobs=self.concurrency, settings=settings)
        return (programs, graded) if graded.tasks else (programs,)

    def task_rows(self) -> Iterator[TaskRow]:
        """List the answers, and then the problems."""
        source = self.evidence.plan.spec.programs
        for answer in answers(self.evidence):
            task = str(answer.task)
            detail = "cut off" if any(exchange.cut_off for exchange in answer.exchanges[-1:]) else ""
            yield TaskRow(
                task, answer.grade == "correct", str(answer.grade), detail, self.tasks[task].time_ms
            )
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
                time_ms=self.tasks[problem].time_ms,
                is_check=source != "model",
            )

    def task_parts(self, task: str) -> Iterator[Part]:
        entry = self.evidence.units[self.units_by_task()[task]]
        result = entry.result
        if isinstance(result, Answer):
            conversation = list(Conversation(self.evidence, entry).parts())
            yield from conversation
            if not any(part.text for part in conversation):
                yield Part("The question", self._questions[task].prompt)
                yield Part("The completion that was graded", result.completion)
            yield Part("One right answer", self._questions[task].answer)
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


def _triple_lines(found: Extraction) -> Iterator[str]:
    for triple in found.triples:
        expected = "" if triple.is_correct else f"  (expected {triple.expected_output})"
        yield f"{found.function_name}({triple.input}) -> {triple.actual_output}{expected}"


VIEW = IpoView
