"""Grade answers and run programs in the sandbox, across all its workers."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from typing import TypeVar

from msgspec.structs import replace

from benchseal.protocols.ipo.grading import Truth, grade
from benchseal.protocols.ipo.pins import decode_problems
from benchseal.protocols.ipo.records import PROBLEMS, Extraction, Grade, IpoProblem, Triple
from benchseal.protocols.ipo.values import NotData, read_arguments, write_arguments
from benchseal.protocols.rlvr.baselines import guesses
from benchseal.protocols.rlvr.curriculum import Curriculum, tested_inputs
from benchseal.protocols.rlvr.records import Attempt, Baselines, Calls
from benchseal_runners.ipo.asking import program_in, program_prompt, recording
from benchseal_runners.ipo.calls import Program, Returned
from benchseal_runners.ipo.extraction import extract, publishable
from benchseal_runners.ipo.synthesis import synthesise
from benchseal_runners.ipo.workers import Pool, open_pool
from benchseal_runners.settings import SandboxChoice

T = TypeVar("T")
R = TypeVar("R")

PRACTICE_INPUTS = 12
MAX_CALL_CHARACTERS = 1000


def shown_inputs(prompt: str, name: str) -> list[str]:
    """Find the calls with literal arguments that a problem's prompt shows, as an assert or in a docstring."""
    found = []
    for call in re.finditer(rf"(?<![\w.]){re.escape(name)}\(", prompt):
        rest = prompt[call.end() :][:MAX_CALL_CHARACTERS]
        for bracket in re.finditer(r"\)", rest):
            with suppress(NotData):
                found.append(write_arguments(*read_arguments(rest[: bracket.start()])))
                break
    return list(dict.fromkeys(filter(None, found)))


class Grader:
    def __init__(
        self, curriculum: Curriculum, pool: Pool, threads: ThreadPoolExecutor, redact: Callable[[str], str]
    ) -> None:
        self._curriculum, self._pool, self._threads, self._redact = curriculum, pool, threads, redact

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return list(self._threads.map(function, items))

    def _grade(self, answer: tuple[Truth, str]) -> tuple[Calls, Grade]:
        returned: list[str | None] = []
        earned = grade(*answer, recording(self._pool, returned, self._redact))
        return tuple(returned), earned

    def grades(self, answers: Sequence[tuple[Truth, str]]) -> list[tuple[Calls, Grade]]:
        """Grade completions, each with the calls that it took. Equal answers to a task are run once."""
        distinct = list(dict.fromkeys(answers))
        graded = dict(zip(distinct, self.each(self._grade, distinct), strict=True))
        return [graded[answer] for answer in answers]

    def baselines(self) -> Baselines:
        tried = list(guesses(self._curriculum.held_out))
        graded = self.grades([(guess.task.truth, guess.completion) for guess in tried])
        returned: dict[str, dict[str, Calls]] = {}
        for guess, (calls, _) in zip(tried, graded, strict=True):
            if calls:
                returned.setdefault(guess.key, {})[guess.task.id] = calls
        return Baselines(returned)

    @cached_property
    def problems(self) -> dict[str, IpoProblem]:
        assert self._curriculum.ipo
        return decode_problems(self._curriculum.ipo.inputs[PROBLEMS])

    def attempt(self, name: str, reply: str) -> Attempt:
        """Judge the program in a reply by its problem's tests, and make triples from it on other inputs."""
        assert self._curriculum.ipo
        problem, program = self.problems[name], self._redact(program_in(reply))
        with self._pool.worker() as worker:
            tested = extract(
                worker, replace(self._curriculum.ipo.plan.spec, synthetic=0), problem, program, lambda _: None
            )
            inputs = self._practice_inputs(problem, tested)
            run = Program(worker, program, tested.function_name, tested.shown_program)
            outcomes = run.settle(inputs, enforce_steps=True)
        triples = tuple(
            Triple("listed", None, given, found.value, found.value, True, True, False)
            for given, found in outcomes.items()
            if isinstance(found, Returned)
        )
        practice = Extraction(tested.function_name, program, tested.shown_program, 0, True, triples, ())
        return Attempt(name, reply, publishable(tested, self._redact), publishable(practice, self._redact))

    def _practice_inputs(self, problem: IpoProblem, tested: Extraction) -> list[str]:
        """Vary the examples that the prompt shows. The tests serve only to strike their own inputs out."""
        examples = shown_inputs(program_prompt(problem), tested.function_name)
        judging = self._curriculum.test_inputs(problem.id) | tested_inputs(tested)
        varied = synthesise(examples, f"{self._curriculum.spec.seed}/{problem.id}", 2 * PRACTICE_INPUTS)
        return list(islice((given for given in varied if given not in judging), PRACTICE_INPUTS))


@contextmanager
def open_grader(
    curriculum: Curriculum, sandbox: SandboxChoice, jobs: int, redact: Callable[[str], str]
) -> Iterator[Grader]:
    with ThreadPoolExecutor(jobs) as threads, open_pool(sandbox, jobs) as pool:
        yield Grader(curriculum, pool, threads, redact)
