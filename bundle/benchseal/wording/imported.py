"""Imported results in words. Nothing here is stored."""

from collections import Counter
from collections.abc import Iterator, Sequence

from benchseal.format.text import counted, day, duration, some
from benchseal.protocols.imported.evidence import (
    ImportedEvidence,
    ImportedSummary,
    StoredEvidence,
    with_samples,
    within,
)
from benchseal.protocols.imported.formats import FORMATS
from benchseal.protocols.imported.results import Number, Reason, Usage, Verdict
from benchseal.protocols.shared.model_use import dollars
from benchseal.wording import Meaning
from benchseal.wording.items import shown

GRADING_UNCHECKED = (
    "Grading itself was not checked: the numbers are recomputed from each sample's stored score."
)
NAMED = 3

_REASONS: dict[Reason, str] = {
    "no-samples": "the files hold no samples",
    "no-scores": "no sample has this score",
    "no-count": "the files do not say how many samples there should be",
    "samples-missing": "samples are missing",
    "other-samples": "the samples are not those that the results list",
    "custom": "it is computed by the task's own code",
    "not-recomputable": "it cannot be recomputed from the samples",
    "unnamed-filter": "the rows do not name their filter",
    "subtask": "one of its tasks cannot be recomputed",
    "by-size": "tasks weighted by size",
    "by-task": "each task counts once",
    "edited": "scores were edited after the run",
    "threshold": "the reducer's threshold is not logged",
    "newer-harness": "the harness is newer than this benchseal knows",
    "older-harness": "this old version of the harness does not log its rule",
    "labels": "the scores are labels whose values are not logged",
    "unscored-epochs": "the rule for epochs without a score is not known",
    "percentage": "stated as a percentage",
    "group-rule": "the group's rule is not logged",
    "some-samples": "it is of only some of the samples, and does not say which",
    "no-ids": "the files do not list the samples that it is of",
    "maybe-sample": "this row may be a sample, and not a total",
    "no-reward-is-zero": "a trial without a reward counts as 0, as to Harbor 0.25",
    "no-reward-left-out": "a trial without a reward is left out, as from Harbor 0.26",
}


def value_text(value: float | str | None, digits: int = 4) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.{digits}g}"


def both_values(number: Number) -> tuple[str, str]:
    """Give the stated and the recomputed value, with enough digits to tell two that differ apart."""
    for digits in range(4, 18):
        texts = value_text(number.stated, digits), value_text(number.recomputed, digits)
        if number.verdict != "differs" or texts[0] != texts[1]:
            break
    return texts


def remark(number: Number, summary: ImportedSummary) -> str:
    """Say why a number has its verdict, and how many samples it rests on if those are not all."""
    task = summary.tasks.get(number.task)
    reason = _REASONS[number.reason] if number.reason else ""
    if task and task.planned and number.reason == "samples-missing":
        scored = task.samples if number.samples is None else min(number.samples, task.samples)
        return f"{scored:,} of {counted(task.planned, 'sample')}"
    tally = task.scores.get(number.score or "") if task else None
    if task and tally and tally.scored < max(task.planned or 0, task.samples):
        scored_of = f"{tally.scored:,} of {max(task.planned or 0, task.samples):,} samples have a score"
        return f"{reason}; {scored_of}" if reason else scored_of
    return reason


def difference(number: Number) -> str:
    stated, recomputed = both_values(number)
    return f"{number.name} is stated as {stated}, but its samples give {recomputed}"


def differences(numbers: Sequence[Number], most: int = NAMED) -> str:
    """Name the first numbers that differ, with both values. Scores come before errors and counts."""
    differing = sorted((one for one in numbers if one.verdict == "differs"), key=lambda one: not one.score)
    more = f" ({len(differing) - most:,} more differ)" if len(differing) > most else ""
    return "; ".join(map(difference, differing[:most])) + more


def usage_text(usage: Usage) -> str:
    parts = []
    if usage.seconds:
        parts.append(duration(round(1000 * usage.seconds)))
    if usage.input_tokens or usage.output_tokens:
        parts.append(f"{usage.input_tokens or 0:,.0f} tokens in, {usage.output_tokens or 0:,.0f} out")
    if usage.cost:
        parts.append(dollars(round(usage.cost * 10**6)))
    return ", ".join(parts)


def verdict_counts(numbers: Sequence[Number]) -> str:
    counts = Counter(number.verdict for number in numbers)
    order: tuple[Verdict, ...] = ("differs", "equal", "incomplete", "declared", "unstated")
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in order if counts[verdict])


def harness(summary: ImportedSummary) -> str:
    return f"{FORMATS[summary.format or 'table'].title} {summary.version or ''}".strip()


def _main_scores(evidence: ImportedEvidence) -> Iterator[str]:
    """Give the main score of each group, and of each task that is in none."""
    tasks = {task.name: task for task in evidence.results.tasks}
    grouped = {name for members in evidence.results.groups.values() for name in members}
    parts = {**evidence.results.groups, **{name: (name,) for name in tasks if name not in grouped}}
    for part, members in parts.items():
        scored = [tasks[name] for name in members if name in tasks and tasks[name].scores]
        if scored:
            name = scored[0].scores[0]
            values = [one.scores[name] for task in scored for one in task.samples if name in one.scores]
            kinds = [evidence.types[task.name][name] for task in scored if name in task.scores]
            kind = min(kinds, key=lambda kind: kind.is_verdict)
            typed = [bool(value) for value in values] if kind.is_verdict else values
            unscored = sum(len(task.samples) for task in scored) - len(values)
            beside = f" ({unscored:,} more unscored)" if unscored else ""
            yield f"{within(part, name)} {shown(kind, typed)}{beside}"


def _headline(evidence: ImportedEvidence, summary: ImportedSummary) -> str:
    if not evidence.units:
        return "no samples, so no number was checked"
    scores = list(_main_scores(evidence))
    text = ", ".join(scores[:NAMED]) or f"{counted(len(evidence.units), 'sample')} without a score"
    if len(scores) > NAMED:
        text += f" and {counted(len(scores) - NAMED, 'more task')}"
    if len(evidence.units) < evidence.planned:
        text = f"{len(evidence.units):,} of {evidence.planned:,} samples: {text}"
    differing = differences(summary.numbers, most=1)
    return f"{text}; {differing}" if differing else text


def cleared(evidence: ImportedEvidence) -> str:
    """Tell the reader of an older bundle which of its accusations no longer stand."""
    names = [number.name for number in evidence.cleared]
    if not names:
        return ""
    listed = some(names, NAMED)
    return f"signed as differing under {evidence.plan.protocol}, and cleared by today's rules: {listed}"


def _shows(evidence: ImportedEvidence, summary: ImportedSummary) -> Iterator[str]:
    if evidence.cleared:
        yield f"Numbers that were {cleared(evidence)}."
    if summary.numbers:
        count = counted(len(summary.numbers), "number")
        samples = counted(len(evidence.units), "sample")
        yield f"{count}, checked against {samples}: {verdict_counts(summary.numbers)}."
    for number in summary.numbers:
        if number.verdict == "differs":
            cause = f" ({_REASONS[number.reason]})" if number.reason else ""
            yield f"{difference(number)}{cause}."


def _limits(evidence: ImportedEvidence) -> Iterator[str]:
    yield GRADING_UNCHECKED
    if evidence.results.is_subset:
        yield "A score on the whole benchmark: only a part of it is here."
    if evidence.results.is_mock:
        yield "Any model's ability: the harness's mock model answered."


def _declared(evidence: ImportedEvidence, summary: ImportedSummary) -> Iterator[str]:
    when = f"that it ran on {day(summary.started)}" if summary.started else "when it ran"
    yield f"Each sample's score, the model, the harness, and {when}. No machine is recorded."
    unchecked = [number for number in summary.numbers if number.verdict in ("declared", "incomplete")]
    for number in unchecked[:NAMED]:
        yield f"{number.name} = {value_text(number.stated)}: {remark(number, summary)}."
    if len(unchecked) > NAMED:
        yield f"{counted(len(unchecked) - NAMED, 'more number')}, listed in imported/summary.json."
    for name, redaction in evidence.plan.spec.redacted.items():
        yield f"That only secrets were redacted in {name}, whose SHA-256 was {redaction.original_sha256}."


def describe(stored: StoredEvidence, summary: ImportedSummary) -> Meaning:
    evidence = with_samples(stored)
    differing = differences(summary.numbers)
    counts = f"numbers: {verdict_counts(summary.numbers) or 'none'}"
    return Meaning(
        headline=_headline(evidence, summary),
        behind=f"{summary.model_name or 'an unnamed model'}, imported from {harness(summary)}",
        shows=tuple(_shows(evidence, summary)),
        does_not_show=tuple(_limits(evidence)),
        declared=tuple(_declared(evidence, summary)),
        differs=f"{differing}." if differing else "",
        checked="; ".join(filter(None, (counts, cleared(evidence), "grading was not checked"))),
    )
