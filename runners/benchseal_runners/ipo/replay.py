"""Extract each problem's triples and grade each answer again. The bundle's code runs only in the sandbox."""

from collections.abc import Iterator
from contextlib import contextmanager

from benchseal.format.records import brief
from benchseal.format.replay import ReplayVerdict
from benchseal.protocols.ipo.consistency import asked_tasks
from benchseal.protocols.ipo.grading import grade
from benchseal.protocols.ipo.pins import decode_problems
from benchseal.protocols.ipo.records import (
    PROBLEMS,
    PROGRAM_UNIT,
    Answer,
    Extraction,
    IpoEvidence,
    Reason,
    Triple,
    extractions,
)
from benchseal.protocols.ipo.tasks import IpoTask
from benchseal.protocols.shared.model import UNANSWERED
from benchseal_runners.api import Replayed, Replayer, ReplayUnit
from benchseal_runners.engine.links import with_link
from benchseal_runners.engine.processors import across_processors
from benchseal_runners.ipo.asking import recording
from benchseal_runners.ipo.conversation import check_answer, check_program
from benchseal_runners.ipo.extraction import extract
from benchseal_runners.ipo.workers import Pool, default_jobs, open_pool
from benchseal_runners.settings import Settings


def replayer(evidence: IpoEvidence, settings: Settings) -> Replayer:
    found, jobs = extractions(evidence), settings.jobs or default_jobs()
    asked = asked_tasks(evidence, found) or {}
    units = tuple(unit for unit in evidence.units if unit in found or unit in asked)

    @contextmanager
    def opened(_: tuple[str, ...]) -> Iterator[ReplayUnit]:
        problems = decode_problems(evidence.inputs[PROBLEMS])
        with open_pool(settings.sandbox, jobs) as pool:

            def replay(unit: str) -> Replayed:
                entry = evidence.units[unit]
                if isinstance(entry.result, Answer):
                    graded = across_processors(evidence, unit, _grade_again(pool, asked[unit], entry.result))
                    return with_link(
                        graded, "conversation", lambda: check_answer(evidence, entry, asked[unit])
                    )
                with pool.worker() as worker:
                    again = extract(
                        worker, evidence.plan.spec, problems[unit], found[unit].program, lambda _: None
                    )
                compared = across_processors(evidence, unit, compare(found[unit], again))
                # A program's request is checked with its triples, so that a sample covers both or neither.
                written = evidence.units.get(PROGRAM_UNIT + unit)
                if written is None:
                    return compared
                return with_link(
                    compared, "conversation", lambda: check_program(evidence, written, problems[unit])
                )

            yield replay

    return Replayer(units, opened, jobs)


def _grade_again(pool: Pool, task: IpoTask, answer: Answer) -> tuple[ReplayVerdict, str]:
    if answer.grade == "timeout":
        return "agreed", f"the request for {task.id} timed out, and earns nothing"
    if answer.grade in UNANSWERED:
        return "not-replayed", f"the endpoint refused {task.id}, so there is no answer to grade"
    earned = grade(task.truth, answer.completion, recording(pool, [], str))
    if earned == answer.grade:
        return "agreed", f"the answer to {task.id} is {earned}"
    return "disagreed", f"the answer to {task.id} is recorded as {answer.grade}, but is {earned}"


def _rejected_for(found: Extraction, *reasons: Reason) -> set[tuple[int | None, str | None]]:
    return {(item.assertion, item.input) for item in found.rejections if item.reason in reasons}


def _place(triple: Triple) -> tuple[int | None, str | None]:
    return triple.assertion, triple.input


def _comparable(found: Extraction) -> object:
    rejections = [(item.origin, item.assertion, item.of, item.reason) for item in found.rejections]
    return found.reference_passed, found.triples, rejections


def compare(recorded: Extraction, again: Extraction) -> tuple[ReplayVerdict, str]:
    """Compare a recorded extraction with a fresh one.

    Time and redaction depend on the machine, so what only they explain is no disagreement.
    """
    for name in ("function_name", "shown_program", "asserts"):
        if (said := getattr(recorded, name)) != (found := getattr(again, name)):
            return "disagreed", f"{name} is recorded as {brief(said)}, but is {brief(found)}"
    if _comparable(recorded) == _comparable(again):
        return "agreed", f"{len(again.triples):,} triples and {len(again.rejections):,} rejections"
    slow_there, slow_here = (_rejected_for(side, "timeout") for side in (recorded, again))
    excused = slow_there != slow_here or bool(_rejected_for(recorded, "redacted"))
    redone = {_place(triple): triple for triple in again.triples}
    for triple in recorded.triples:
        other = redone.get(_place(triple))
        if other is None and not slow_here - slow_there and not (excused and triple.origin == "synthetic"):
            return "disagreed", f"the input {brief(triple.input)} has a triple on record, and gives none"
        for name in ("actual_output", "expected_output", "is_correct") if other else ():
            if (said := getattr(triple, name)) != (found := getattr(other, name)):
                return "disagreed", f"for {brief(triple.input)}, {name} is {brief(found)}, not {brief(said)}"
    if recorded.reference_passed and not again.reference_passed and not slow_here:
        return "disagreed", "the reference is recorded as passing its tests, but fails them"
    if excused:
        return "not-replayed", "a call ran out of time on one machine only, or was redacted; the rest agrees"
    return "disagreed", "the triples, their marks or the rejections are not those that the problem gives"
