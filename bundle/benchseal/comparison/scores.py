"""Each runner's results as verdicts by task, which is all that the statistics need."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from benchseal.comparison.sides import Results
from benchseal.protocols.ipo.records import Extraction, answers, extractions, program_passed
from benchseal.protocols.mnist.records import unit_id
from benchseal.protocols.model import api_ms
from benchseal.protocols.polyglot.summary import as_shown
from benchseal.run_format import RunnerName

Verdicts = Mapping[str, bool]


@dataclass(frozen=True)
class Scores:
    verdicts: Mapping[str, Verdicts]
    """By the score's name, the main one first."""
    time_ms: Mapping[str, int]
    cost: Mapping[str, int | None] = field(default_factory=dict)


def _unit_times(results: Results) -> dict[str, int]:
    return {unit: entry.duration_ms for unit, entry in results.evidence.units.items()}


def _selfcheck(results: Results) -> Scores:
    passed = {task: entry.result.reference.passed for task, entry in results.evidence.units.items()}
    return Scores({"references": passed}, _unit_times(results))


def _polyglot(results: Results) -> Scores:
    done = as_shown(results.evidence, results.summary).results
    return Scores(
        {
            "final passes": {task.task: task.final_pass for task in done},
            "first passes": {task.task: task.first_pass for task in done},
            "audited passes": {task.task: task.audited_pass for task in done},
        },
        {task.task: task.duration_ms for task in done},
        {task.task: task.use.cost_microusd for task in done},
    )


def _mnist(results: Results) -> Scores:
    passed = {unit_id(run.lesson, run.seed): run.passed for run in results.summary.results}
    return Scores({"runs": passed}, _unit_times(results))


def _ipo(results: Results) -> Scores:
    evidence = results.evidence
    is_reference = evidence.plan.spec.programs == "reference"
    programs = {
        problem: program_passed(found, is_reference=is_reference)
        for problem, found in extractions(evidence).items()
    }
    graded = {str(answer.task): answer.grade == "correct" for answer in answers(evidence)}
    times = _unit_times(results)
    for unit, entry in evidence.units.items():
        if not isinstance(entry.result, Extraction):
            exchanges = entry.result.exchanges
            lost_ms = sum(exchange.duration_ms for exchange in exchanges) - api_ms(exchanges)
            times[unit] = max(0, times[unit] - lost_ms)
    return Scores({"programs": programs, "answers": graded}, times)


def _anchors(results: Results) -> Scores:
    summary = results.summary
    # One failed repeat settles a task, but a pass needs them all.
    done = [task for task in summary.results if task.passed or task.passes < task.trials]
    return Scores(
        {"tasks": {task.task: task.passed for task in done}},
        {task.task: task.duration_ms // task.trials for task in done},
    )


_SCORES: dict[RunnerName, Callable[[Results], Scores]] = {
    "selfcheck": _selfcheck,
    "polyglot": _polyglot,
    "mnist": _mnist,
    "ipo": _ipo,
    "anchors": _anchors,
}


def scores_of(results: Results) -> Scores:
    return _SCORES[results.evidence.runner](results)
