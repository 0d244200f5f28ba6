"""Whether doing a run's work again gave the same results. The command and the site both show this."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, Literal

import msgspec

from benchseal.analysis.factors import Change, Pairs, changes
from benchseal.analysis.likeness import changed_settings, likeness
from benchseal.analysis.pace import Speedup, speedup
from benchseal.analysis.results import Result
from benchseal.analysis.scores import Paired, Tally, paired
from benchseal.analysis.tolerances import Closeness, closeness
from benchseal.analysis.transcripts import ChatMessage, reply_messages
from benchseal.analysis.view import AnyView
from benchseal.analysis.views import results_of, view_of
from benchseal.format.evidence import Evidence
from benchseal.format.records import ABSENT, Record, brief
from benchseal.format.run_folder import Carried, Opened
from benchseal.format.text import some
from benchseal.protocols import family_of
from benchseal.protocols.shared.model import OWN_PURPOSES, ModelIdentity, exchanges_in
from benchseal.protocols.shared.rates import Interval
from benchseal.protocols.shared.replies import exchanges_with_bodies
from benchseal.verifier.results import Verification

Verdict = Literal["identical", "reproduced", "differs", "not judged"]

REPRODUCES = "reproduces"
"""The condition in a reproduction's journal that gives the SHA-256 of the original's manifest."""

_WEIGHTS = (".safetensors", ".gguf", ".bin")
_READERS_OWN = ("protocol.name", "protocol.concurrency")


class Measured(Record, frozen=True):
    """One score in both runs."""

    suite: str
    original: Tally
    again: Tally
    change: float
    interval: Interval | None
    """Of the change, at 95%."""
    tolerance: float
    closeness: Closeness


class Judgement(Record, frozen=True):
    """One runner's verdict."""

    verdict: Verdict
    cause: str
    scores: tuple[Measured, ...] = ()
    changed_tasks: tuple[str, ...] = ()
    """Those whose verdict flipped, or whose value moved by more than the tolerance."""
    other_outputs: int = 0
    """How many tasks gave other weights, triples, replies or solutions."""
    tasks: int = 0
    machines: tuple[str, str] | None = None
    """The original's, and this run's."""
    differences: tuple[Change, ...] = ()
    wall_ms: tuple[int, int] | None = None
    """Of both runs, from start to finish. 0 if it is not known."""
    jobs: tuple[int, int] | None = None
    speedups: dict[str, Speedup] = msgspec.field(default_factory=dict)
    """By suite: how much faster each task was."""


def reproduced_bundle(evidence: Evidence[Any, Any, Any]) -> str | None:
    """Give the manifest's hash of the bundle that every sitting of a runner set out to reproduce."""
    named = {event.conditions.get(REPRODUCES) for event in evidence.journal if isinstance(event, Opened)}
    return named.pop() if len(named) == 1 else None


def _weights(model: ModelIdentity) -> set[str]:
    weights = {digest for name, digest in model.files.items() if name.endswith(_WEIGHTS)}
    return weights or set(model.files.values())


def another_model(original: ModelIdentity | None, again: ModelIdentity | None) -> str | None:
    """Say why two models are not the same. Hashes of weights decide where both have them, and else names."""
    if original is None or again is None:
        return None if original is again else "only one of the runs asks a model"
    if original.test_double != again.test_double:
        return "only one of the models is declared a test double"
    if original.extra_body != again.extra_body:
        return "the requests have other fields in extra_body"
    if original.files and again.files:
        is_same = _weights(original) == _weights(again)
        return None if is_same else f"the weights of {again} have other hashes than those of {original}"
    names = {model.name.rpartition("/")[2].lower() for model in (original, again)}
    quantisations = {model.quantisation.lower() for model in (original, again) if model.quantisation}
    return f"the model is {again}, not {original}" if len(names) > 1 or len(quantisations) > 1 else None


def judgements(original: Verification, again: Verification) -> dict[str, Judgement]:
    """Judge each runner of `original` that `again` set out to reproduce. Call it while both are open."""
    theirs, ours = original.sound_run().runners, again.sound_run().runners
    verdicts = {}
    results: tuple[list[Result], ...] = ()
    for name, outcome in theirs.items():
        own = ours.get(family_of(outcome.protocol.name))
        before, after = view_of(outcome), view_of(own) if own else None
        if before and after and reproduced_bundle(after.evidence) == original.manifest_sha256:
            results = results or (results_of(original), results_of(again))
            verdicts[name] = _judge(before, after, _pairs(name, after.evidence.runner, *results))
    return verdicts


def _pairs(name: str, own_name: str, theirs: Sequence[Result], ours: Sequence[Result]) -> Pairs:
    """Pair a runner's results in order. One without its like is paired with the first, as unlike work."""
    before = [result for result in theirs if result.runner == name]
    after = [result for result in ours if result.runner == own_name]
    return [(old or before[0], new or after[0]) for old, new in zip_longest(before, after)]


def _judge(original: AnyView, again: AnyView, pairs: Pairs) -> Judgement:
    """Give the verdict on one runner, from its two views and their results, paired by suite."""
    scores = [(before.suite, pair) for before, after in pairs for pair in _paired_scores(before, after)]
    measured = tuple(_measured(original, scores))
    changed = (task for _, pair in scores for task in _changed_tasks(original, pair))
    other_outputs = [
        task for before, after in pairs for task in _other_outputs(original, again, before, after)
    ]
    is_identical = not other_outputs and not any(any(pair.changes.values()) for _, pair in scores)
    verdict, cause = _verdict(original, again, pairs, measured, is_identical=is_identical)
    is_other_work = any(likeness(before, after) for before, after in pairs)
    return Judgement(
        verdict,
        cause,
        measured,
        changed_tasks=tuple(dict.fromkeys(changed)),
        other_outputs=len(other_outputs),
        tasks=sum(len(before.tasks) for before, _ in pairs),
        machines=(_machines(original), _machines(again)),
        differences=changes(pairs),
        wall_ms=(original.wall_ms(original.evidence.units), again.wall_ms(again.evidence.units)),
        jobs=(original.jobs, again.jobs),
        speedups={} if is_other_work else dict(_speedups(pairs)),
    )


def _other_outputs(original: AnyView, again: AnyView, before: Result, after: Result) -> Iterator[str]:
    """Replies count too, unless they are withheld: any two models that write nothing have one solution."""
    for name, task in before.tasks.items():
        other = after.tasks.get(name, task)
        if task.output != other.output:
            yield name
        elif task.use and name in after.tasks:
            theirs, ours = _replies(original, task.unit), _replies(again, other.unit)
            if theirs and ours and theirs != ours:
                yield name


def _replies(view: AnyView, unit: str) -> list[list[ChatMessage]]:
    return [
        reply_messages(bodies)
        for exchange, bodies in exchanges_with_bodies(view.evidence, view.evidence.units[unit])
        if bodies and exchange.outcome == "reply" and exchange.purpose not in OWN_PURPOSES
    ]


def _changed_tasks(original: AnyView, pair: Paired) -> list[str]:
    if pair.is_verdict:
        return [*pair.lost, *pair.gained]
    tolerance = original.tolerance(pair.before)
    if tolerance is None or not pair.changes:
        return []
    limit = tolerance.limit(pair)
    return [task for task, change in pair.changes.items() if abs(change) > limit]


def _speedups(pairs: Pairs) -> Iterator[tuple[str, Speedup]]:
    for before, after in pairs:
        if faster := speedup(before, after):
            yield before.title, faster


def _machines(view: AnyView) -> str:
    return "; ".join(map(str, view.evidence.machines))


def _paired_scores(before: Result, after: Result) -> list[Paired]:
    return [paired(score, after.by_key[key]) for key, score in before.by_key.items() if key in after.by_key]


def _measured(original: AnyView, scores: Sequence[tuple[str, Paired]]) -> Iterator[Measured]:
    for suite, pair in scores:
        tolerance = original.tolerance(pair.before)
        if tolerance and pair.changes:
            tallies = pair.before.tally(), pair.after.tally()
            limit = tolerance.limit(pair)
            yield Measured(suite, *tallies, pair.change, pair.interval, limit, closeness(pair, tolerance))


def _verdict(
    original: AnyView, again: AnyView, pairs: Pairs, measured: Sequence[Measured], *, is_identical: bool
) -> tuple[Verdict, str]:
    for obstacle in _other_work(original, again, pairs):
        return "not judged", obstacle
    for before, after in pairs:
        for key, score in before.by_key.items():
            if key not in after.by_key or score.values.keys() != after.by_key[key].values.keys():
                return "differs", f"{score.name} has a value in only one of the runs"
    if is_identical:
        outputs = [
            before.outputs for before, _ in pairs if any(task.output for task in before.tasks.values())
        ]
        return "identical", f"every task has the same {' and '.join(outputs) or 'verdict'}"
    if outside := [score.original.name for score in measured if score.closeness == "outside"]:
        return "differs", f"outside the tolerance: {some(outside)}"
    for contradiction in original.contradictions(again):
        return "differs", contradiction
    unclear = [score.original.name for score in measured if score.closeness != "within"]
    if unclear or not measured:
        return "not judged", f"too few tasks or passes to tell: {some(unclear) or 'no score has a tolerance'}"
    if original.model and again.model and original.model.files and not again.model.files:
        return "not judged", "the scores are close, but nothing shows the same weights: set model.files"
    return "reproduced", "every score is within the tolerance"


def _other_work(original: AnyView, again: AnyView, pairs: Pairs) -> Iterator[str]:
    """Yield what keeps the second run from being the first one's work, done afresh."""
    if not (original.evidence.finished and again.evidence.finished):
        yield "it was not finished"
    is_carried = any(isinstance(event, Carried) for event in again.evidence.journal)
    if is_carried or any(before.records_sha256 == after.records_sha256 for before, after in pairs):
        yield "its records were taken from an earlier run"
    if cause := another_model(original.model, again.model):
        yield f"another model: {cause}"
    theirs, ours = _answerers(original), _answerers(again)
    is_hashed = original.model and original.model.files and again.model and again.model.files
    if theirs and ours and theirs.isdisjoint(ours) and not is_hashed:
        yield f"another model: {some(sorted(ours))} answered, not {some(sorted(theirs))}"
    is_same_version = original.evidence.plan.protocol == again.evidence.plan.protocol
    for before, after in pairs:
        for gap in likeness(before, after):
            yield f"other work: {gap.name} {gap.detail}"
        for name, was, now in changed_settings(before, after):
            is_work = name.startswith("protocol.") and name not in _READERS_OWN
            # An earlier version of a protocol records fewer settings.
            if is_work and (is_same_version or was is not ABSENT):
                yield f"other work: {name.removeprefix('protocol.')} was {brief(was)}, is {brief(now)}"


def _answerers(view: AnyView) -> set[str]:
    """Give the names that the endpoint's responses have for their model, without folders."""
    names = (exchange.answered_by for exchange in exchanges_in(view.evidence.units))
    return {name.rpartition("/")[2].lower() for name in names if name}
