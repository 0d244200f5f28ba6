"""The funnel from asserts to tasks, the model's accuracy, and the claim that they earn."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import UNSET
from msgspec.structs import replace

from benchseal.format.claims import Claim, Deviation
from benchseal.format.evidence import conclude
from benchseal.protocols.ipo.budgets import reference_seconds
from benchseal.protocols.ipo.pins import PINNED_SETS
from benchseal.protocols.ipo.records import (
    KINDS,
    Accuracy,
    Extraction,
    IpoEvidence,
    IpoSummary,
    Reason,
    answers,
    asking_units,
    extractions,
    program_passed,
    refused_units,
)
from benchseal.protocols.ipo.tasks import make_tasks
from benchseal.protocols.shared import model, model_checks, model_use
from benchseal.protocols.shared.endpoint import endpoint_deviations, request_deviations, truncated_units
from benchseal.protocols.shared.testbed import sandbox_deviations, toolchain_deviations


def scope(evidence: IpoEvidence) -> tuple[Claim, str]:
    """Give the claim that a complete run earns, and why it is no stronger."""
    spec = evidence.plan.spec
    pinned = PINNED_SETS.get(spec.source)
    if spec.source == "samples":
        return "smoke", "Anything about a public set: these are benchseal's own sample problems."
    if spec.model and spec.model.test_double:
        return "smoke", "Anything about a model: the endpoint was a test double."
    if len(spec.problems) < (pinned.size if pinned else spec.available):
        return "smoke", "A result for the whole set: only some of its problems were run."
    if not pinned:
        return "executed", "Anything about a public set: the problems are the publisher's own."
    if spec.programs == "samples":
        return "executed", "Where the programs came from: the publisher supplied them in a file."
    return "real-data", ""


def _by_reason(reasons: Iterable[Reason]) -> dict[Reason, int]:
    return dict(sorted(Counter(reasons).items()))


def _rejected_asserts(found: Extraction) -> dict[int, Reason]:
    """For each assert that gave no triple, the first reason."""
    extracted = {triple.assertion for triple in found.triples}
    rejected: dict[int, Reason] = {}
    for item in found.rejections:
        if item.assertion is not None and item.assertion not in extracted:
            rejected.setdefault(item.assertion, item.reason)
    return rejected


def _dropped_inputs(found: Extraction) -> Iterator[Reason]:
    rejected = _rejected_asserts(found)
    return (item.reason for item in found.rejections if item.assertion not in rejected)


def _unit_exchanges(evidence: IpoEvidence) -> list[model.Exchange]:
    """The exchanges of the finished programs and answers."""
    return list(model.exchanges_in(asking_units(evidence)))


def _exchanges(evidence: IpoEvidence) -> list[model.Exchange]:
    return [*_unit_exchanges(evidence), *model.exchanges_in(evidence.notes)]


def task_use(evidence: IpoEvidence) -> model_use.ModelUse | None:
    """What the finished units used: the figures to show, for every version. None without a model."""
    identity = evidence.plan.spec.model
    return model_use.task_use(identity, _unit_exchanges(evidence)) if identity else None


def _mostly_refused(evidence: IpoEvidence) -> bool:
    spec, refused = evidence.plan.spec, refused_units(evidence.units)
    programs = sum(unit in refused for unit in spec.program_units)
    if model.mostly_refused(programs, len(spec.program_units)):
        return True
    return model.mostly_refused(len(refused) - programs, len(answers(evidence)))


def _too_slow(found: Extraction) -> bool:
    """Whether the reference ran out of time in its tests."""
    faults = ((item.origin, item.of, item.reason) for item in found.rejections)
    return ("assert", "reference", "timeout") in faults


def setup_deviations(evidence: IpoEvidence) -> Iterator[Deviation]:
    spec = evidence.plan.spec
    slow = [name for name, found in extractions(evidence).items() if _too_slow(found)]
    if slow and spec.source != "own":
        yield Deviation("reference-timeout", "noted", str(reference_seconds(spec.source)), ", ".join(slow))
    yield from sandbox_deviations(spec.sandbox)
    yield from toolchain_deviations([spec.python])
    yield from model_checks.parameter_deviations(spec.sampling, _exchanges(evidence))
    yield from model_checks.extra_body_deviations(spec.model, _exchanges(evidence))
    yield from model_checks.note_deviations(note.result for note in evidence.notes)


def summarise(evidence: IpoEvidence) -> IpoSummary:
    spec = evidence.plan.spec
    deviations = (
        *request_deviations(spec.request_seconds, spec.temperature),
        *setup_deviations(evidence),
        *endpoint_deviations(evidence, asking_units(evidence)),
    )
    return summary_with(evidence, deviations)


def summary_with(evidence: IpoEvidence, deviations: Iterable[Deviation]) -> IpoSummary:
    spec, by_problem = evidence.plan.spec, extractions(evidence)
    found = by_problem.values()
    triples = [triple for item in found for triple in item.triples]
    rejected = [reason for item in found for reason in _rejected_asserts(item).values()]
    tasks = make_tasks(spec, by_problem)
    grades = Counter((answer.kind, answer.grade) for answer in answers(evidence))
    asked = Counter(answer.kind for answer in answers(evidence))
    # Every pinned reference is known to pass, so one that fails shows that this machine runs code wrongly.
    failed = spec.source != "own" and not all(item.reference_passed or _too_slow(item) for item in found)
    failed |= _mostly_refused(evidence) or bool(truncated_units(asking_units(evidence)))
    refused = Counter(answer.kind for answer in answers(evidence) if answer.grade in model.REFUSALS)
    summary = IpoSummary(
        **conclude(evidence, scope(evidence)[0], failed=failed, deviations=deviations),
        source=spec.source,
        programs=spec.programs,
        problems=len(found),
        skipped_rows=len(spec.skipped),
        references_passed=sum(item.reference_passed for item in found),
        programs_passed=sum(
            program_passed(item, is_reference=spec.programs == "reference") for item in found
        ),
        asserts=sum(item.asserts for item in found),
        asserts_extracted=sum(item.asserts for item in found) - len(rejected),
        rejections=_by_reason(rejected),
        triples=len(triples),
        synthetic_triples=sum(triple.origin == "synthetic" for triple in triples),
        dropped_inputs=_by_reason(reason for item in found for reason in _dropped_inputs(item)),
        valid=sum(triple.is_correct for triple in triples),
        tasks={kind: sum(task.kind == kind for task in tasks) for kind in KINDS},
        trivial_tasks={kind: sum(task.kind == kind and task.trivial for task in tasks) for kind in KINDS},
        model=spec.model.name if spec.model else None,
        accuracy={
            kind: Accuracy(
                asked[kind],
                grades[kind, "correct"],
                grades[kind, "malformed"],
                refused[kind] or UNSET,
                grades[kind, "timeout"] or UNSET,
            )
            for kind in KINDS
            if asked[kind]
        },
        model_use=model_use.model_use(spec.model, _exchanges(evidence)) if spec.model else None,
    )
    use = task_use(evidence)
    if use is None:
        return summary
    timeouts = tuple(
        entry.id
        for entry in asking_units(evidence)
        if model.unanswered_in(entry.result.exchanges) == "timeout"
    )
    return replace(
        summary, use=use, refusals=_refusals(evidence), timeouts=timeouts or UNSET, split=spec.split
    )


def _refusals(evidence: IpoEvidence) -> dict[model.Refusal, tuple[str, ...]]:
    refused = refused_units(evidence.units)
    kinds = [kind for kind in model.REFUSALS if kind in refused.values()]
    return {kind: tuple(unit for unit in refused if refused[unit] == kind) for kind in kinds}
