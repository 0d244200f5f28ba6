"""Check a bundle's authorship: choose units, judge their replies, and keep what is done for a resume."""

import math
import random
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast

from benchseal.analysis.views import view_of
from benchseal.console import say
from benchseal.errors import BadEvidence, BenchsealError, CannotProceed
from benchseal.format.atomic import write_atomically
from benchseal.format.authorship import AuthorshipOutcome, UnitAuthorship, worst
from benchseal.format.evidence import Evidence
from benchseal.format.records import Record, decode, digest, encode
from benchseal.locations import cache_folder
from benchseal.protocols import family_of
from benchseal.protocols.shared.model import OUTPUT_LIMITS, Exchange, ModelIdentity, Ready, exchanges_in
from benchseal.sealing.redaction import Redactor
from benchseal.verifier.results import Verification
from benchseal.verifier.standing import answered_units
from benchseal.verifier.summaries import RunnerOutcome
from benchseal_runners.authorship.judging import Judgement, judge
from benchseal_runners.authorship.llama_cpp import precision_of, reached, started
from benchseal_runners.authorship.margins import LIMITS
from benchseal_runners.authorship.replies import OwnReplies, SealedReply, read_reply
from benchseal_runners.authorship.scorer import Scorer
from benchseal_runners.authorship.weights import NamedWeights, command_doubt, find_weights
from benchseal_runners.engine.progress import progress
from benchseal_runners.engine.replay import UNSEALED
from benchseal_runners.host.provenance import now, this_machine
from benchseal_runners.model.sealed import SealedCall, sealed_calls
from benchseal_runners.registry import kinds

if TYPE_CHECKING:
    from benchseal_runners.authorship.language_model import LanguageModel

PASSED_SHARE = 0.8
"""So much of a sample is drawn from the units that earned a pass, since those are worth forging."""
LONGEST_CONTEXT = 2**16

_SAMPLED = "the sampler could have drawn each token; that this was the only draw stays declared"


@dataclass(frozen=True)
class Options:
    weights: str | None
    sample: int | None = None
    seed: str | None = None
    device: str = "auto"
    dtype: str = "float32"
    resume: bool = False
    server: str | None = None
    """A llama.cpp server that scores the replies, and on the checker's word has the run's weights."""
    units: Mapping[str, Collection[str]] | None = None
    """By runner, a sample that the caller drew. The check then ends at the first contradiction."""


@dataclass(frozen=True)
class _Unit:
    evidence: Evidence[Any, Any, Any]
    model: ModelIdentity
    id: str
    passed: bool
    own_replies: Callable[[str], OwnReplies] | None
    """Reads it, if its replies came from no server."""


class _Progress(Record, frozen=True):
    seed: str
    findings: tuple[UnitAuthorship, ...] = ()


def drawn(passed: Sequence[str], others: Sequence[str], size: int, seed: str) -> set[str]:
    """Draw a sample of units that favours those that passed."""
    chance = random.Random(seed)
    of_passed = min(len(passed), max(math.ceil(PASSED_SHARE * size), size - len(others)))
    return {*chance.sample(passed, of_passed), *chance.sample(others, min(len(others), size - of_passed))}


def passed_units(outcome: RunnerOutcome) -> set[str]:
    view = view_of(outcome)
    if view is None:
        return set()
    units = view.units_by_task()
    verdicts = (score.values for score in view.scores() if score.is_verdict)
    return {units[task] for values in verdicts for task, value in values.items() if value and task in units}


def _units(outcome: RunnerOutcome, options: Options, seed: str) -> Iterator[_Unit]:
    evidence, model = outcome.evidence, outcome.model
    if evidence is None or model is None:
        return
    answered, passes = answered_units(outcome), passed_units(outcome)
    # A unit that only fetches a reply for another, as `program:X` does for `X`, shares its pass.
    passed = [unit for unit in answered if unit in passes or unit.removeprefix("program:") in passes]
    others = [unit for unit in answered if unit not in passed]
    if options.units is not None:
        sample = options.units.get(evidence.runner, ())
        chosen = {unit for unit in answered if outcome.protocol.replayed_with(unit) in sample}
    else:
        chosen = set(answered) if options.sample is None else drawn(passed, others, options.sample, seed)
    kind = kinds().get(family_of(outcome.protocol.name))
    own = resolve_name(kind.own_replies)(evidence) if kind and kind.own_replies else None
    yield from (_Unit(evidence, model, unit, unit in passed, own) for unit in answered if unit in chosen)


def _exchanges(unit: _Unit) -> list[Exchange]:
    return list(exchanges_in(unit.evidence.units[unit.id]))


def _context_for(units: Sequence[_Unit]) -> int:
    """Give a context that holds every request and its reply. A forger's counts of tokens play no part."""
    needed = [0]
    for unit in units:
        for exchange in _exchanges(unit):
            limits = [limit for name in OUTPUT_LIMITS if type(limit := exchange.parameters.get(name)) is int]
            needed.append(exchange.request_bytes // 2 + max(limits, default=LONGEST_CONTEXT))
    return min(LONGEST_CONTEXT, max(needed) + 1024)


def _server_defaults(unit: _Unit) -> dict[str, float]:
    """Give the defaults that the server stated in the session which did this unit."""
    process = unit.evidence.units[unit.id].process
    stated: dict[str, float] = {}
    for note in unit.evidence.notes:
        if note.process == process and isinstance(note.result, Ready):
            stated |= note.result.defaults or {}
    return stated


class _Checker:
    def __init__(
        self, weights: NamedWeights | None, options: Options, context: int, stack: ExitStack
    ) -> None:
        self._weights, self._options, self._context, self._stack = weights, options, context, stack
        self._redact = Redactor().text
        self.device = options.device

    @cached_property
    def _model(self) -> Scorer:
        """Loaded for the first reply that it can judge, so only after its hashes were found to be sealed."""
        model = self._load()
        self.device = model.device
        return model

    def _load(self) -> Scorer:
        weights, server = self._weights, self._options.server
        if server:
            # Without the file, nothing says how the run's weights were rounded.
            parts = [weights.folder / name for name in weights.hashes] if weights and weights.is_gguf else []
            return self._stack.enter_context(reached(server, precision_of(parts) if parts else "unmeasured"))
        assert weights
        say(f"Loading {weights.name}")
        folder = self._stack.enter_context(weights.alone())
        if weights.is_gguf:
            return self._stack.enter_context(
                started([folder / name for name in weights.hashes], self._context)
            )
        from benchseal_runners.authorship.language_model import LanguageModel

        return LanguageModel(folder, self._options.device, self._options.dtype)

    def check(self, unit: _Unit) -> UnitAuthorship:
        judged = self._judge_replies(unit)
        verdict = worst([one.verdict for one in judged])
        margins = [margin for one in judged for margin in one.margins]
        detail = next(one.detail for one in judged if one.verdict == verdict)
        if verdict == "consistent":
            is_sampled = any(exchange.parameters.get("temperature") for exchange in _exchanges(unit))
            detail = (
                _SAMPLED if is_sampled else "each token is the model's first choice, or nearly tied with it"
            )
        return UnitAuthorship(
            runner=unit.evidence.runner,
            unit=unit.id,
            passed=unit.passed,
            verdict=verdict,
            detail=self._redact(detail),
            replies=sum(bool(one.margins) for one in judged),
            tokens=len(margins),
            largest_margin=round(max(margins, default=0), 3),
        )

    def _judge_replies(self, unit: _Unit) -> list[Judgement]:
        """Judge a unit's replies in turn, up to the first that is contradicted."""
        mismatch = self._weights and self._weights.mismatch(unit.model)
        if mismatch:
            return [Judgement("inconclusive", mismatch)]
        if unit.own_replies:
            return self._judge_own(unit.own_replies, unit)
        entry = unit.evidence.units[unit.id]
        try:
            calls = sealed_calls(unit.evidence, entry, _exchanges(unit))
        except BenchsealError as error:
            return [Judgement("inconclusive", error.cause)]
        judged = []
        for call in calls:
            if call.exchange.outcome == "reply":
                judged.append(self._judge_call(call, unit))
                if judged[-1].verdict == "contradicted":
                    break
        return judged

    def _judge_own(self, read: Callable[[str], OwnReplies], unit: _Unit) -> list[Judgement]:
        if self._options.server or (self._weights and self._weights.is_gguf):
            return [Judgement("inconclusive", "a model that the run trained is checked only as safetensors")]
        model, judged = cast("LanguageModel", self._model), []
        with ExitStack() as stack:
            try:
                own = read(unit.id)
                stack.enter_context(model.trained(own.trained))
            except CannotProceed as error:
                return [Judgement("inconclusive", error.cause)]
            for name, reply in own.replies:
                judged.append(self._judge(reply, unit.model, f"the reply to {name}"))
                if judged[-1].verdict == "contradicted":
                    break
        return judged

    def _judge_call(self, call: SealedCall, unit: _Unit) -> Judgement:
        bodies = call.bodies
        try:
            reply = read_reply(
                bodies.request,
                bodies.response,
                call.exchange.started,
                request_redacted=call.request_redacted,
                defaults=_server_defaults(unit),
            )
        except BadEvidence as error:
            return Judgement("inconclusive", f"request {call.number} or its response {error.cause}")
        return self._judge(reply, unit.model, f"reply {call.number}")

    def _judge(self, reply: SealedReply, identity: ModelIdentity, name: str) -> Judgement:
        weights = self._weights
        is_coarser = weights is None or weights.rounded_further(identity)
        limits = LIMITS["unmeasured" if is_coarser else self._model.precision]
        if self._options.dtype != "float32":
            # The check's own rounding adds to the server's.
            limits = replace(limits, contradicted=limits.contradicted + 1)
        found = judge(
            self._model, reply, limits, weights.doubt(identity) if weights else command_doubt(identity)
        )
        # Without margins, the reason is one that many units share.
        detail = f"in {name}, {found.detail}" if found.margins else found.detail
        return Judgement(found.verdict, detail, found.margins)


def _progress_file(found: Verification, hashes: Mapping[str, str], options: Options) -> Path:
    """Name the file after all that a finding depends on, so that a resume never mixes two checks."""
    runs = (outcome.evidence for outcome in found.sound_run().runners.values() if outcome.model)
    asked = [(run.plan.spec.model, run.units) for run in runs if run]
    chosen = (
        options.sample,
        options.seed,
        options.device,
        options.dtype,
        options.server,
        version("benchseal"),
    )
    name = digest([found.manifest_sha256, asked, dict(hashes), chosen])
    return cache_folder() / "authorship" / f"{name[:32]}.json"


def check_authorship(found: Verification, options: Options) -> AuthorshipOutcome:
    """Run a verified bundle's replies, or a sample of them, through the weights that `options` names."""
    outcomes = found.sound_run().runners.values()
    if not any(map(answered_units, outcomes)):
        raise CannotProceed(f"{found.path} holds no reply of a model, so there is no authorship to check.")
    weights = None
    if options.weights:
        say(f"Hashing {options.weights}")
        weights = find_weights(options.weights)
    hashes = dict(weights.hashes) if weights else {}
    file = _progress_file(found, hashes, options)
    done = _Progress(options.seed or secrets.token_hex(8))
    if options.resume and file.exists():
        done = decode(file.read_bytes(), _Progress)
        say(f"Resuming after {len(done.findings):,} checked.")
    units = [unit for outcome in outcomes for unit in _units(outcome, options, done.seed)]
    with ExitStack() as stack:
        checker = _Checker(weights, options, _context_for(units), stack)
        bar = stack.enter_context(progress("authorship", len(units) - len(done.findings)))
        for unit in units[len(done.findings) :]:
            done = _Progress(done.seed, (*done.findings, checker.check(unit)))
            write_atomically(file, encode(done))
            bar.update()
            if options.units and done.findings[-1].verdict == "contradicted":
                break
    file.unlink(missing_ok=True)
    return AuthorshipOutcome(
        verdict=worst([finding.verdict for finding in done.findings]),
        checked=now(),
        machine=this_machine(),
        benchseal_version=version("benchseal"),
        weights=weights.name if weights else "the checker's server",
        files=hashes,
        device=checker.device,
        dtype=options.dtype,
        sample=options.sample,
        seed=done.seed if options.sample else None,
        manifest_sha256=found.manifest_sha256 or UNSEALED,
        findings=done.findings,
        by_own_server=bool(options.server),
    )
