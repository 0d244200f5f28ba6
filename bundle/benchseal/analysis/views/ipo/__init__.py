"""IPO: whether each program passed and each answer was correct, and which triples differ."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Self

from benchseal.analysis.blocks import Block, some
from benchseal.analysis.records import Details, Paired
from benchseal.analysis.view import Score, Setup, View
from benchseal.analysis.views.ipo.parquet import write_parquet
from benchseal.format.records import digest
from benchseal.protocols.ipo.pins import decode_problems
from benchseal.protocols.ipo.records import (
    PROBLEMS,
    SAMPLES,
    Answer,
    Extraction,
    IpoEvidence,
    IpoSummary,
    answers,
    extractions,
    program_passed,
    triple_id,
)
from benchseal.protocols.ipo.summary import task_use
from benchseal.protocols.shared.model import api_ms


class IpoChanges(Details, frozen=True):
    triples: tuple[str, ...]
    """The ids of those that differ, or that only one run has, in the problems that both finished."""
    answers: tuple[str, ...]

    def blocks(self, scores: Sequence[Paired]) -> Iterator[Block]:
        yield f"Triples that differ: {some(self.triples) or 'none'}"
        if len(scores) > 1:
            yield f"Answers that differ: {some(self.answers) or 'none'}"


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
        problems = decode_problems(self.evidence.inputs[PROBLEMS])
        hashes = {name: digest(problem) for name, problem in problems.items()}
        found["inputs"]["hash of"] = {**hashes, SAMPLES: self.evidence.plan.carried.get(SAMPLES)}
        return found

    def details(self, after: Self) -> IpoChanges:
        old, new = extractions(self.evidence), extractions(after.evidence)
        triples = []
        for problem in (problem for problem in old if problem in new):
            one, other = old[problem], new[problem]
            for number in range(max(len(one.triples), len(other.triples))):
                at = slice(number, number + 1)
                if (one.program, one.triples[at]) != (other.program, other.triples[at]):
                    triples.append(triple_id(problem, number))
        was, now = (
            {str(one.task): one.completion for one in answers(side.evidence)} for side in (self, after)
        )
        return IpoChanges(
            tuple(triples), tuple(task for task in was if now.get(task, was[task]) != was[task])
        )


VIEW = IpoView
