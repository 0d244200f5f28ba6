"""Items with an id, scores and attachments, as a runner from another package writes them.

The verifier runs none of that runner's code, so it cannot check the grading, and the claim is at most
`executed`.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from benchseal.format.claims import Deviation, Summary
from benchseal.format.evidence import Evidence, Protocol, conclude
from benchseal.format.records import Count, Problem, Record
from benchseal.protocols.shared import model, model_checks, model_use
from benchseal.protocols.shared.endpoint import (
    endpoint_deviations,
    request_deviations,
    scored_faults,
    truncated_units,
)
from benchseal.protocols.shared.model import Exchange, ModelIdentity, ModelNote, Temperature
from benchseal.protocols.shared.model_use import ModelUse
from benchseal.protocols.shared.older import later_than_format_2
from benchseal.protocols.shared.testbed import SandboxRecord, sandbox_deviations

RESERVED = frozenset(
    {"selfcheck", "polyglot", "mnist", "course", "ipo", "anchors", "imported", "rlvr", "processes"}
)
"""Names under which items could pass for a built-in runner's results. Frozen."""

LARGEST = 1e100
"""Of a score, either way from zero, so that no sum or square of scores overflows."""

Value = bool | float | None
"""None where an item has no such score. It is then left out of that score's count."""


class ScoreType(Record, frozen=True):
    kind: Literal["verdict", "number"]
    lower_is_better: bool = False

    @property
    def is_verdict(self) -> bool:
        return self.kind == "verdict"


class ItemsSpec(Record, frozen=True):
    """The plan's `inputs` hold the hash of each item's input, by id."""

    version: str
    """Of the runner's rules, as its author numbers them."""
    scores: Annotated[dict[str, ScoreType], msgspec.Meta(min_length=1)]
    """The main one first."""
    settings: dict[str, Any]
    subset: bool
    model: ModelIdentity | None
    sandbox: SandboxRecord | None
    request_seconds: Count | UnsetType = UNSET
    """This and `sampling_seed` are absent without a model."""
    temperature: Temperature | UnsetType = UNSET
    """Of the requests that name none. Absent for 0."""
    sampling_seed: Count | UnsetType = UNSET
    """From which each sampled request's seed follows."""


class Item(Record, frozen=True):
    scores: dict[str, Value]
    exchanges: tuple[Exchange, ...] = ()

    @property
    def is_refused(self) -> bool:
        """Whether the endpoint would not let the model answer. Its verdicts then count as failed."""
        return model.refusal_in(self.exchanges) is not None

    @property
    def timed_out(self) -> bool:
        """Whether any request ran out of time. The runner then graded an empty answer."""
        return any(exchange.outcome == "timeout" for exchange in self.exchanges)

    @property
    def unanswered(self) -> model.Unanswered | None:
        return model.unanswered_in(self.exchanges) or ("timeout" if self.timed_out else None)


class Tally(Record, frozen=True):
    scored: Count
    passed: Count | None
    """None for a number. Its mean is computed for display."""


class ItemsSummary(Summary, frozen=True):
    items: Count = 0
    done: Count = 0
    refused: Count = 0
    scores: dict[str, Tally] = msgspec.field(default_factory=dict)
    model_use: ModelUse | None = None
    timeouts: Count | UnsetType = UNSET
    """Absent if no item timed out."""


ItemsEvidence = Evidence[ItemsSpec, Item, ModelNote]


def values_of(score: str, items: Mapping[str, Item]) -> dict[str, bool | float]:
    """Give one score's values by id, without the items that have none."""
    values = {name: item.scores[score] for name, item in items.items()}
    return {name: value for name, value in values.items() if value is not None}


def score_faults(types: Mapping[str, ScoreType], scores: Mapping[str, object]) -> Iterator[str]:
    """Say how an item's scores differ from those that were declared."""
    if scores.keys() != types.keys():
        yield f"has the scores {list(scores)}, but {list(types)} are declared"
        return
    for name, value in scores.items():
        if value is None:
            continue
        if types[name].is_verdict:
            if not isinstance(value, bool):
                yield f"gives the verdict {name} as {value!r}, not as true or false"
        elif isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= LARGEST:
            yield f"gives the number {name} as {value!r}, not as a finite number"


def check(evidence: ItemsEvidence) -> Iterator[Problem]:
    yield from _contradictions(evidence)
    yield from scored_faults(evidence, list(evidence.units.values()))


def _contradictions(evidence: ItemsEvidence) -> Iterator[Problem]:
    spec = evidence.plan.spec
    if evidence.runner in RESERVED:
        yield evidence.contradiction(
            f"holds another package's items under the built-in name {evidence.runner}"
        )
    if evidence.plan.inputs.keys() != set(evidence.plan.units):
        yield evidence.contradiction("does not give the hash of each item's input")
    if any(kind.is_verdict and kind.lower_is_better for kind in spec.scores.values()):
        yield evidence.contradiction("has a verdict for which failing is better")
    for entry in evidence.units.values():
        item = entry.result
        faults = [
            *score_faults(spec.scores, item.scores),
            *model_checks.exchange_contradictions(item.exchanges),
        ]
        if item.exchanges and not spec.model:
            faults.append("has requests, but the plan names no model")
        yield from (evidence.contradiction(fault, entry) for fault in faults)


def _setup_deviations(evidence: ItemsEvidence) -> Iterator[Deviation]:
    if evidence.plan.spec.sandbox:
        yield from sandbox_deviations(evidence.plan.spec.sandbox)
    yield from model_checks.extra_body_deviations(
        evidence.plan.spec.model, model.exchanges_in(evidence.units)
    )
    yield from model_checks.note_deviations(note.result for note in evidence.notes)


def summarise(evidence: ItemsEvidence) -> ItemsSummary:
    spec = evidence.plan.spec
    deviations = (
        *request_deviations(spec.request_seconds, spec.temperature),
        *_setup_deviations(evidence),
        *endpoint_deviations(evidence, list(evidence.units.values())),
    )
    return _summary_with(evidence, deviations)


def _summary_with(evidence: ItemsEvidence, deviations: Iterable[Deviation]) -> ItemsSummary:
    spec = evidence.plan.spec
    items = {unit: entry.result for unit, entry in evidence.units.items()}
    tallies = {}
    for name, kind in spec.scores.items():
        values = values_of(name, items).values()
        tallies[name] = Tally(len(values), sum(map(bool, values)) if kind.is_verdict else None)
    is_trial = spec.subset or (spec.model is not None and spec.model.test_double)
    exchanges = model.exchanges_in(evidence.units)
    refused = sum(item.is_refused for item in items.values())
    return ItemsSummary(
        **conclude(
            evidence,
            "smoke" if is_trial else "executed",
            failed=model.mostly_refused(refused, len(evidence.plan.units))
            or bool(truncated_units(evidence.units.values())),
            deviations=deviations,
        ),
        items=len(evidence.plan.units),
        done=len(items),
        refused=refused,
        scores=tallies,
        model_use=model_use.task_use(spec.model, exchanges) if spec.model else None,
        timeouts=sum(item.timed_out for item in items.values()) or UNSET,
    )


def _check_v1(evidence: ItemsEvidence) -> Iterator[Problem]:
    """Version 1 lets a runner score a fault of the endpoint."""
    yield from later_than_format_2(evidence, list(evidence.units.values()))
    yield from _contradictions(evidence)


def _summarise_v1(evidence: ItemsEvidence) -> ItemsSummary:
    return msgspec.structs.replace(_summary_with(evidence, _setup_deviations(evidence)), timeouts=UNSET)


PROTOCOL: Protocol[ItemsSpec, Item, ModelNote, ItemsSummary] = Protocol(
    "items-v2", None, ItemsSpec, Item, ModelNote, ItemsSummary, check, summarise
)
_V1 = dataclasses.replace(
    PROTOCOL,
    name="items-v1",
    check=_check_v1,
    summarise=_summarise_v1,
    upgrade=lambda evidence, _signed: (evidence, summarise(evidence)),
)
PROTOCOLS = (_V1, PROTOCOL)
