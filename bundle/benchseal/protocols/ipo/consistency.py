"""Find contradictions in an IPO run's records."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from benchseal.format.records import Problem, decode
from benchseal.format.run_folder import Entry
from benchseal.protocols.ipo.grading import grade
from benchseal.protocols.ipo.pins import PINNED_SETS, decode_problems, pinned_name
from benchseal.protocols.ipo.records import (
    PROBLEMS,
    PROGRAM_UNIT,
    SAMPLES,
    Answer,
    Extraction,
    IpoEvidence,
    IpoProblem,
    Rejection,
    Triple,
    Written,
    asking_units,
    extractions,
)
from benchseal.protocols.ipo.tasks import IpoTask, make_tasks, sample_tasks
from benchseal.protocols.ipo.values import same_text
from benchseal.protocols.shared.endpoint import scored_faults
from benchseal.protocols.shared.model import Exchange, Unanswered, exchanges_in, unanswered_in
from benchseal.protocols.shared.model_checks import exchange_contradictions
from benchseal.protocols.shared.overlaps import overlaps

NoReply = Callable[[Sequence[Exchange]], Unanswered | None]
"""Says why a unit's requests gave nothing to grade."""


def check(evidence: IpoEvidence) -> Iterator[Problem]:
    yield from contradictions(evidence, unanswered_in)
    yield from overlaps(evidence, asking_units(evidence))
    yield from scored_faults(evidence, asking_units(evidence))


def contradictions(evidence: IpoEvidence, no_reply: NoReply) -> Iterator[Problem]:
    """Find those that hold in every version."""
    if PROBLEMS not in evidence.inputs:
        yield evidence.contradiction(f"does not carry {PROBLEMS}")
        return
    problems = decode_problems(evidence.inputs[PROBLEMS])
    if faults := list(_plan_faults(evidence, problems)):
        yield from map(evidence.contradiction, faults)
        return
    spec, found = evidence.plan.spec, extractions(evidence)
    programs = _programs(evidence, problems)
    asked = asked_tasks(evidence, found)
    kinds = {**dict.fromkeys(spec.program_units, Written), **dict.fromkeys(spec.answer_units, Answer)}
    for unit, entry in evidence.units.items():
        result = entry.result
        if type(result) is not kinds.get(unit, Extraction):
            faults = ["is the record of another stage"]
        elif isinstance(result, Extraction):
            faults = list(extraction_faults(result, programs.get(unit), problems[unit]))
        elif isinstance(result, Answer):
            faults = list(_answer_faults(result, asked, unit, no_reply))
        else:
            faults = list(_program_faults(result, no_reply))
        yield from (evidence.contradiction(fault, entry) for fault in faults)
    entries: list[Entry[Any]] = [*evidence.units.values(), *evidence.notes]
    for entry in entries:
        if not isinstance(entry.result, Extraction):
            faults = list(exchange_contradictions(exchanges_in(entry.result)))
            yield from (evidence.contradiction(fault, entry) for fault in faults)


def _plan_faults(evidence: IpoEvidence, problems: Mapping[str, IpoProblem]) -> Iterator[str]:
    spec = evidence.plan.spec
    pinned = pinned_name(evidence.inputs[PROBLEMS])
    if spec.source not in ((pinned,) if pinned else ("samples", "own")):
        actual = PINNED_SETS[pinned].title if pinned else "no pinned set"
        yield f"names the problems {spec.source!r}, but those that it carries are {actual}"
    if unknown := [name for name in spec.problems if name not in problems]:
        yield f"lists problems that it does not carry, such as {unknown[0]!r}"
    if evidence.plan.units != spec.units or not spec.problems:
        yield "has other units than its problems and its sample of tasks give"
    if (spec.model is not None) != bool(spec.answers or spec.programs == "model"):
        yield "names a model that it does not ask, or the reverse"
    if (SAMPLES in evidence.inputs) != (spec.programs == "samples"):
        yield f"takes its programs from samples without carrying {SAMPLES}, or the reverse"


def _programs(evidence: IpoEvidence, problems: Mapping[str, IpoProblem]) -> Mapping[str, str]:
    if evidence.plan.spec.programs == "reference":
        return {name: problem.reference for name, problem in problems.items()}
    if evidence.plan.spec.programs == "samples":
        return decode(evidence.inputs[SAMPLES], dict[str, str])
    written = ((unit, entry.result) for unit, entry in evidence.units.items())
    return {unit.removeprefix(PROGRAM_UNIT): item.program for unit, item in written if type(item) is Written}


def _program_faults(written: Written, no_reply: NoReply) -> Iterator[str]:
    if not written.exchanges:
        yield "has a program, but no request for it"
    elif written.program and (cause := no_reply(written.exchanges)):
        yield f"has a program, but its request ended in {cause}"


def extraction_faults(found: Extraction, program: str | None, problem: IpoProblem) -> Iterator[str]:
    if found.program != program:
        yield "is about another program than the one that the run had for this problem"
    if problem.function_name not in (None, found.function_name):
        yield f"is about another function than {problem.function_name}"
    cases: tuple[Triple | Rejection, ...] = (*found.triples, *found.rejections)
    if any((case.origin == "assert") != (case.assertion is not None) for case in cases):
        yield "has a case that names an assert without coming from one, or the reverse"
    accounted = sorted({case.assertion for case in cases if case.assertion is not None})
    if len(accounted) != found.asserts or accounted != list(range(len(accounted))):
        yield f"does not give a triple or a rejection for each of its {found.asserts} asserts"
    for number, triple in enumerate(found.triples):
        expected, actual = triple.expected_output, triple.actual_output
        # An assert is its own judge, and may allow an order or a tolerance. Only replay can check that.
        if triple.origin != "assert" and triple.is_correct != (
            expected == actual or same_text(expected, actual)
        ):
            yield f"is_correct of triple {number} does not follow from its two outputs"


def asked_tasks(evidence: IpoEvidence, found: Mapping[str, Extraction]) -> Mapping[str, IpoTask] | None:
    """Give the task of each answer unit; None until every problem has its triples."""
    spec = evidence.plan.spec
    if not spec.answers or len(found) < len(spec.problems):
        return None
    return dict(zip(spec.answer_units, sample_tasks(spec, make_tasks(spec, found)), strict=False))


def _answer_faults(
    answer: Answer, asked: Mapping[str, IpoTask] | None, unit: str, no_reply: NoReply
) -> Iterator[str]:
    if asked is None:
        yield "is an answer, but not all problems have their triples"
    elif (task := asked.get(unit)) is None:
        if answer != Answer(None, None, "", (), None, ()):
            yield "is an answer, but the sample has no task at this place"
    elif (answer.task, answer.kind) != (task.id, task.kind):
        yield f"answers {answer.task!r}, but the seeded sample has {task.id!r} at this place"
    elif not answer.exchanges:
        yield "has an answer, but no request for it"
    elif cause := no_reply(answer.exchanges):
        if (answer.grade, answer.completion, answer.returned) != (cause, "", ()):
            yield f"has a completion or a grade, but its request ended in {cause}"
    else:
        returned = iter(answer.returned)
        if (earned := grade(task.truth, answer.completion, lambda _: next(returned, None))) != answer.grade:
            yield f"is graded {answer.grade}, but its completion and the recorded calls make it {earned}"
