"""EvalPlus: one file with each task's solutions, and whether they pass the base tests and the added ones."""

from collections.abc import Iterator
from typing import Any, Literal

from benchseal.protocols.imported import arithmetic
from benchseal.protocols.imported.format import FileKind, Format, Grade, Transcript, alone, exchange
from benchseal.protocols.imported.originals import JsonStream, Originals, Shape, open_text, shaped
from benchseal.protocols.imported.results import (
    CUSTOM,
    Number,
    Reason,
    Results,
    Sample,
    Task,
    as_text,
    content_hash,
    instant,
    judge,
)

_Status = Literal["pass", "fail", "timeout", "success", "failed", "timed out"]
"""The last three are those of 2023."""
_KS = (1, 10, 100)
_BENCHMARKS = {"HumanEval": ("HumanEval+", 164), "Mbpp": ("MBPP+", 378)}
"""By the start of a task's id: the benchmark's name, and the fewest tasks that any version of it has."""


class _Solution(Shape, frozen=True):
    base_status: _Status
    plus_status: _Status | None = None
    """None in a run with `--base-only`."""
    solution: str = ""
    base_fail_tests: Any = None
    plus_fail_tests: Any = None

    def passed(self, suite: str) -> bool:
        """Plus needs the base tests too."""
        statuses = (self.base_status, self.plus_status) if suite == "plus" else (self.base_status,)
        return all(status in ("pass", "success") for status in statuses)


class _Of2023(Shape, frozen=True):
    """A status and its details for each solution."""

    base: tuple[tuple[_Status, Any], ...]
    plus: tuple[tuple[_Status, Any], ...] = ()


class _Header(Shape, frozen=True):
    hash: str
    date: str = ""
    pass_at_k: dict[str, dict[str, float]] = {}  # noqa: RUF012


def _solutions(value: object, place: str) -> list[_Solution]:
    if not isinstance(value, dict):
        return shaped(value, list[_Solution], place)
    old = shaped(value, _Of2023, place)
    plus = dict(enumerate(status for status, _ in old.plus))
    return [_Solution(status, plus.get(at)) for at, (status, _) in enumerate(old.base)]


def _tasks(originals: Originals, name: str, fields: dict[str, Any]) -> Iterator[tuple[str, list[_Solution]]]:
    """Each task's solutions. The file's other fields go into `fields`."""
    with open_text(originals, name) as text:
        stream = JsonStream(text, name)
        for key in stream.members():
            if key != "eval":
                fields[key] = stream.value()
                continue
            for id in stream.members():
                yield as_text(id), _solutions(stream.value(), as_text(f"{name}, task {id}"))
        stream.finish()


def _score_name(suite: str, k: int) -> str:
    return suite if k == 1 else f"{suite},pass@{k}"


def _scores(solutions: list[_Solution]) -> dict[str, float]:
    """The main score is plus, which is a task's share of passing solutions."""
    has_plus = any(solution.plus_status is not None for solution in solutions)
    scores = {}
    for suite in ("plus", "base") if has_plus else ("base",):
        passes = sum(solution.passed(suite) for solution in solutions)
        for k in _KS:
            if k <= len(solutions):
                scores[_score_name(suite, k)] = arithmetic.pass_at(k, len(solutions), passes)
    return scores


def _numbers(header: _Header, task: Task) -> Iterator[Number]:
    stated = {
        f"{suite}/{key}": value for suite, values in header.pass_at_k.items() for key, value in values.items()
    }
    # The file does not say which tasks a number is over, so it may be of more than are here.
    doubt: Reason | None = "no-ids" if len(task.samples) < (task.planned or 0) else None
    for suite in ("plus", "base"):
        for k in _KS:
            name, score = f"{suite}/pass@{k}", _score_name(suite, k)
            if score in task.scores:
                mean = arithmetic.mean([sample.scores[score] for sample in task.samples])
                value = stated.pop(name, None)
                yield judge(name, value, mean, doubt=doubt, samples=len(task.samples), score=score)
    for name, value in stated.items():
        yield judge(as_text(name), value, None, gap=CUSTOM)


def _read_file(originals: Originals, name: str) -> Results:
    fields: dict[str, Any] = {}
    scores = {id: _scores(solutions) for id, solutions in _tasks(originals, name, fields)}
    header = shaped(fields, _Header, name)
    ids = sorted(scores, key=lambda id: (len(id), id))
    first = scores[ids[0]] if ids else {}
    shared = tuple(score for score in first if all(score in scores[id] for id in ids))
    samples = [
        Sample(id, content_hash(header.hash, id), {score: scores[id][score] for score in shared})
        for id in ids
    ]
    prefix = ids[0].partition("/")[0] if ids else ""
    benchmark, size = _BENCHMARKS.get(prefix, (prefix, None))
    task = Task("", samples, shared, size and max(size, len(samples)), complete=bool(samples))
    return Results(
        name,
        [task],
        list(_numbers(header, task)),
        started=instant(header.date),
        is_subset=len(samples) < (size or 0),
        benchmark=benchmark,
    )


def read(originals: Originals) -> list[Results]:
    return [_read_file(originals, name) for name in sorted(originals.names)]


def _grade(suite: str, status: str, inputs: object) -> Grade:
    explanation = f"It fails on the input {as_text(inputs[0])}" if isinstance(inputs, list) and inputs else ""
    return Grade(f"the {suite} tests", as_text(status), explanation=explanation)


def transcripts(originals: Originals) -> Iterator[Transcript]:
    for name in sorted(originals.names):
        for id, solutions in _tasks(originals, name, {}):
            for attempt, solution in enumerate(solutions, 1):
                grades = [_grade("base", solution.base_status, solution.base_fail_tests)]
                if solution.plus_status is not None:
                    grades.append(_grade("added", solution.plus_status, solution.plus_fail_tests))
                messages = exchange("", as_text(solution.solution))
                yield Transcript("", id, attempt if len(solutions) > 1 else None, messages, grades=grades)


FORMAT = Format(
    "EvalPlus", (FileKind(r"(?P<name>[^/]+)", keys=("hash", "eval"), brings=alone),), read, transcripts
)
