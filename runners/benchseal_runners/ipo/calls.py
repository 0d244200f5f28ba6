"""What a program really returns: a value on which fresh processes agree, and that reads back as written."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from benchseal.protocols.ipo.budgets import CPU_SECONDS, STEPS, TIMEOUTS
from benchseal.protocols.ipo.grading import Call
from benchseal.protocols.ipo.values import NotData, read, same_text, write
from benchseal_runners.ipo.workers import GIVEN_UP, TIMEOUT, Failure, JobEvent, Worker

BATCH = 32
FEW_SEEDS = 2
MANY_SEEDS = 16
"""Two processes put a set of two strings in the same order half of the time; these, once in 32,768."""

_CHANCE = re.compile(r"\b(?:random|urandom|secrets|uuid|time|datetime)\b|\b(?:hash|id)\b(?!\s*=)|__hash__")
_SETS = re.compile(r"set\b|\{[^{}:]+[{}]|\{[^{}]*\bfor\b|(?:keys|items)\(\)\s*[-&|^]")
_TEXT = re.compile(r"""['"]|\b(?:str|string|chr|repr|format|bin|oct|hex|bytes|class)\b""")


@dataclass(frozen=True)
class Returned:
    value: str
    within_steps: bool


Outcome = Returned | Failure


@lru_cache(maxsize=256)
def _signs(text: str) -> tuple[bool, bool, bool]:
    return bool(_CHANCE.search(text)), bool(_SETS.search(text)), bool(_TEXT.search(text))


class Program:
    """A program on a worker. `shown` is its text in tasks, which must behave the same."""

    def __init__(self, worker: Worker, source: str, name: str, shown: str | None = None) -> None:
        self._worker, self._name = worker, name
        self._source, self._shown = source, shown or source
        self._timeouts = 0

    def execute(
        self, inputs: Sequence[str], *, seed: int = 0, enforce_steps: bool = False, seconds: int = CPU_SECONDS
    ) -> dict[str, Outcome]:
        """Run each input once, under one hash seed. Seed 0 runs the source and counts steps."""
        return dict(zip(inputs, self._outcomes(inputs, seed, enforce_steps, seconds), strict=True))

    def settle(
        self, inputs: Iterable[str], *, enforce_steps: bool = False, seconds: int = CPU_SECONDS
    ) -> dict[str, Outcome]:
        """Run each input under several hash seeds, and keep a value only if they agree.

        With `enforce_steps`, a call is stopped when it has used its steps.
        """
        first = self.execute(list(dict.fromkeys(inputs)), enforce_steps=enforce_steps, seconds=seconds)
        settled = {arguments: _read_back(outcome) for arguments, outcome in first.items()}
        return settled | dict(self._unsteady(settled, seconds))

    def gives(self, pairs: Sequence[tuple[str, str]]) -> bool:
        """Say whether each input settles on its output. No process is started after the first that fails."""
        first: dict[str, Outcome] = {}
        outcomes = self._outcomes([arguments for arguments, _ in pairs], 0, False, CPU_SECONDS)
        for (arguments, output), outcome in zip(pairs, map(_read_back, outcomes), strict=True):
            if isinstance(outcome, Failure) or not same_text(output, outcome.value):
                return False
            first[arguments] = outcome
        return next(self._unsteady(first, CPU_SECONDS), None) is None

    def _outcomes(
        self, inputs: Sequence[str], seed: int, enforce_steps: bool, seconds: int
    ) -> Iterator[Outcome]:
        """Yield each input's outcome. A process is started only when the next one is asked for."""
        job = {
            "job": "calls",
            "program": self._shown if seed else self._source,
            "name": self._name,
            "steps": 0 if seed else STEPS,
            "enforce_steps": enforce_steps,
        }
        done = 0
        while batch := list(inputs[done : done + BATCH]):
            outcomes: list[Outcome] = [GIVEN_UP]
            if self._timeouts < TIMEOUTS:
                report = self._worker.run({**job, "inputs": batch}, seed, seconds)
                # Only the first call of a process has all of its time and memory, so only that can run out.
                first, *others = [*map(_outcome, report.events[: len(batch)])] or [report.exit_failure]
                self._timeouts += first == TIMEOUT and seconds >= CPU_SECONDS
                outcomes = [first, *takewhile(_had_memory, others)]
            done += len(outcomes)
            yield from outcomes

    def _unsteady(self, first: dict[str, Outcome], seconds: int) -> Iterator[tuple[str, Failure]]:
        """Yield each input whose value another hash seed does not confirm, with the reason."""
        doubted = {
            arguments: outcome
            for arguments, outcome in reversed(first.items())
            if isinstance(outcome, Returned)
        }
        for seed in range(1, MANY_SEEDS):
            inputs = [arguments for arguments, one in doubted.items() if seed < self._seeds(arguments, one)]
            if not inputs:
                return
            for arguments, other in zip(inputs, self._outcomes(inputs, seed, False, seconds), strict=True):
                if isinstance(agreed := _agreed(doubted[arguments], other), Failure):
                    del doubted[arguments]
                    yield arguments, agreed

    def _seeds(self, arguments: str, first: Returned) -> int:
        """Many for a quick call that chance, the clock or the order of a set of strings may affect."""
        chance, sets, text = map(any, zip(_signs(self._shown), _signs(arguments), strict=True))
        return MANY_SEEDS if first.within_steps and (chance or (sets and text)) else FEW_SEEDS


def _outcome(event: JobEvent) -> Outcome:
    if event.value is not None:
        return Returned(event.value, event.within_steps)
    return event.fault or Failure("crash", "it wrote into its report")


def _had_memory(outcome: Outcome) -> bool:
    return isinstance(outcome, Returned) or outcome.reason != "memory"


def _read_back(outcome: Outcome) -> Outcome:
    try:
        if isinstance(outcome, Returned) and write(read(outcome.value)) != outcome.value:
            return Failure("unwritable-output", "it reads back as another value")
    except NotData as error:
        return Failure("unwritable-output", str(error))
    return outcome


def _agreed(first: Returned, other: Outcome) -> Outcome:
    if isinstance(other, Failure):
        too_slow = other in (TIMEOUT, GIVEN_UP)
        return other if too_slow else Failure("nondeterministic", f"in another process: {other.detail}")
    if other.value == first.value or same_text(first.value, other.value, tolerance=0):
        return first
    return Failure("nondeterministic", "fresh processes give different values")


def returns(worker: Worker, call: Call) -> str | None:
    """Run one call for grading, under the same rules as a triple. None if it gives no stable value."""
    outcome = Program(worker, call.program, call.function_name).settle([call.input])[call.input]
    return outcome.value if isinstance(outcome, Returned) else None
