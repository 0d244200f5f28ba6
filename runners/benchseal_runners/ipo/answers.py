"""Grade many answers at once. The grades are those of `grading.grade` with `calls.returns`, found faster.

An answer's calls share one fresh process for each hash seed, unless its program could keep state.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple, Protocol

from benchseal.protocols.ipo.grading import Call, Deduction, Induction, Truth, grade
from benchseal.protocols.ipo.records import Grade
from benchseal_runners.ipo.calls import Program
from benchseal_runners.ipo.workers import Worker


class Workers(Protocol):
    """A `Pool`, or something that opens one when it is first used."""

    @property
    def size(self) -> int: ...

    def worker(self) -> AbstractContextManager[Worker]: ...


class _ToRun(NamedTuple):
    """An answer that is correct if the program returns each pair's output for its input."""

    program: str
    function_name: str
    pairs: tuple[tuple[str, str], ...]


def grade_batch(workers: Workers, answers: Iterable[tuple[Truth, str]]) -> list[Grade]:
    """Grade each pair of a truth and a completion, on all workers. An answer that is repeated runs once."""
    found = [_without_running(truth, completion) for truth, completion in answers]
    distinct = list(dict.fromkeys(item for item in found if isinstance(item, _ToRun)))
    run = partial(_run, workers)
    if len(distinct) > 1:
        with ThreadPoolExecutor(workers.size) as threads:
            grades = list(threads.map(run, distinct))
    else:
        grades = list(map(run, distinct))
    earned = dict(zip(distinct, grades, strict=True))
    return [earned[item] if isinstance(item, _ToRun) else item for item in found]


def _without_running(truth: Truth, completion: str) -> Grade | _ToRun:
    """Give the grade if the text alone decides it, and else what has to run."""
    calls: list[Call] = []
    earned = grade(truth, completion, calls.append)
    if isinstance(truth, Deduction) or not calls:
        return earned
    [first] = calls
    pairs = truth.hidden if isinstance(truth, Induction) else ((first.input, truth.output),)
    return _ToRun(first.program, first.function_name, pairs)


def _run(workers: Workers, answer: _ToRun) -> Grade:
    with workers.worker() as worker:
        is_right = Program(worker, answer.program, answer.function_name).gives(answer.pairs)
    return "correct" if is_right else "wrong"
