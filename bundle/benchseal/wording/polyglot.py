"""A Polyglot summary in words."""

from collections.abc import Iterator

from benchseal.format.text import counted
from benchseal.protocols.polyglot.records import PolyglotEvidence
from benchseal.protocols.polyglot.summary import PolyglotSummary
from benchseal.protocols.polyglot.understated import misread_tasks
from benchseal.protocols.shared.model import REFUSALS, concurrency_of, declared
from benchseal.protocols.shared.model_use import dollars
from benchseal.protocols.shared.rates import wilson
from benchseal.wording import Meaning


def _rate(passed: int, tasks: int) -> str:
    return f"{passed}/{tasks} ({wilson(passed, tasks).as_percent()})"


def _shows(summary: PolyglotSummary, at_once: int) -> Iterator[str]:
    tasks, times, use = summary.tasks, summary.times, summary.use
    # The tasks that are still to do have not failed, so no interval holds for them.
    if summary.status == "complete":
        yield (
            f"With 95% intervals: first attempt {_rate(summary.first_pass, tasks)}, "
            f"final {_rate(summary.final_pass, tasks)}, audited {_rate(summary.audited_pass, tasks)}."
        )
        for row in summary.languages:
            yield (
                f"{row.language}: first attempt {_rate(row.first_pass, row.tasks)}, "
                f"final {_rate(row.final_pass, row.tasks)}, audited {row.audited_pass}."
            )
    if summary.failures:
        yield f"Failures: {', '.join(f'{len(ids)} {cause}' for cause, ids in summary.failures.items())}."
    if unearned := [result.task for result in summary.results if result.findings]:
        yield f"Passed, but failed the audit: {', '.join(unearned)}."
    if summary.untouched:
        yield f"Passed with the stub unchanged: {', '.join(summary.untouched)}."
    yield f"Solutions identical to the reference: {summary.identical}."
    lost = f" Probes and endpoint errors took {times.lost_ms / 1000:,.1f} s of the wall time."
    yield (
        f"Wall time {times.wall_ms / 1000:,.1f} s, of which the API {times.api_ms / 1000:,.1f} s "
        f"and the tests {times.test_ms / 1000:,.1f} s; a task's median {times.median_ms / 1000:,.1f} s, "
        f"P95 {times.p95_ms / 1000:,.1f} s.{lost if times.lost_ms >= 1000 else ''}"
    )
    if at_once > 1:
        yield f"Those times add up tasks that ran {at_once} at once, and are not comparable."
    cost = "" if use.cost_microusd is None else f"; {dollars(use.cost_microusd)}"
    yield (
        f"Requests {use.requests:,}, cut off {use.cut_offs}; tokens {use.input_tokens:,} in, "
        f"{use.output_tokens:,} out; timeouts of tasks {summary.timeouts}, "
        f"of tests {summary.test_timeouts}{cost}."
    )


def _understated(evidence: PolyglotEvidence) -> str:
    tasks = misread_tasks(evidence)
    if not tasks:
        return ""
    return (
        f"The score is understated, by up to {counted(len(tasks), 'task')}, such as {tasks[0]}: Aider was "
        "given the model's thinking with its answer, which spoiled the edit. A new run leaves it out."
    )


def describe(evidence: PolyglotEvidence, summary: PolyglotSummary) -> Meaning:
    spec = evidence.plan.spec
    left = summary.tasks - len(summary.results)
    refused = sum(result.cause in REFUSALS for result in summary.results)
    denied = len(summary.failures.get("sandbox-denial", ()))
    timeouts = sum(
        entry.result.out_of_time and not entry.result.passed
        for unit, entry in evidence.units.items()
        if unit in spec.tasks
    )
    understated = _understated(evidence)
    remarks = [
        f", {refused} refused by the endpoint" if refused else "",
        f", {denied} not testable under Landlock" if denied else "",
        f", {timeouts} timed out" if timeouts else "",
        f", {left} not done" if left else "",
        " (understated)" if understated else "",
    ]
    limits = {
        "Anything about a model: the endpoint was a test double.": spec.model.test_double,
        "A score under the full protocol, comparable with other runs.": summary.claim != "local-benchmark",
        "A place on Aider's leaderboard, whose settings differ.": True,
        "That the model never saw these tasks in training.": spec.corpus.kind == "pinned",
        "That a solution does not overfit to the tests, or tamper with the test tool.": True,
    }
    return Meaning(
        headline=f"{summary.final_pass} of {summary.tasks} tasks passed, {summary.first_pass} at the first "
        f"attempt, {summary.audited_pass} audited{''.join(remarks)}",
        behind=f"{spec.model}, through Aider {spec.aider.version}, on {spec.corpus}",
        shows=tuple(_shows(summary, concurrency_of(evidence))),
        does_not_show=tuple(text for text, applies in limits.items() if applies),
        declared=(
            *declared(spec.model),
            "That Aider, the prompts, the toolchains and the sandbox were those named.",
            "Each test's outcome, and each task's lists of files, until they are replayed.",
        ),
        understated=understated,
    )
