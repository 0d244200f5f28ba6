"""Where a run differs from the protocol, and the claim that is left."""

from collections.abc import Iterable, Iterator

from msgspec.structs import asdict

from benchseal.format.claims import Claim, Deviation
from benchseal.format.records import brief, sha256
from benchseal.protocols.polyglot.records import PolyglotEvidence, PolyglotSpec, Rules
from benchseal.protocols.selfcheck import SelfcheckEvidence
from benchseal.protocols.shared.endpoint import endpoint_deviations
from benchseal.protocols.shared.model import Ready, exchanges_in
from benchseal.protocols.shared.model_checks import (
    extra_body_deviations,
    note_deviations,
    parameter_deviations,
)
from benchseal.protocols.shared.testbed import (
    SandboxRecord,
    Toolchain,
    sandbox_deviations,
    thread_deviations,
    toolchain_deviations,
)

AIDERS = {
    "74026d63b801e13c4121b8f61e586cf29027ae8c4e44674d0b4fd47899cba4ad": "0.86.2",
    "74d17f872180e4ba1595c622c7cbc789d6da930aeef2602731c0c97a84dc26e3": "5dc9490",
}
"""The hashes of the sources that meet the protocol."""

PROMPTS = {
    "instructions_addendum": "e2febc1653fa25ecdfa3e9c2771513a363157758f40ccea8ea4ae00249435f41",
    "test_failures": "fbf60917a0199dd2353f5f2a17a2d752d36209f485d9ebb40de85e478456f464",
}


def fixed_order(tasks: Iterable[str]) -> tuple[str, ...]:
    """Sort tasks by the hashes of their ids, so that any part of a run samples the languages fairly."""
    return tuple(sorted(tasks, key=lambda task: sha256(task.encode())))


def selfcheck_gap(
    selfcheck: SelfcheckEvidence | None,
    tasks: dict[str, str],
    sandbox: SandboxRecord,
    toolchains: Iterable[Toolchain],
) -> Deviation | None:
    """Say how a self-check fails to cover these tasks, sandbox and toolchains; None if it covers them."""

    def gap(how: str, subject: str = "") -> Deviation:
        return Deviation("selfcheck", "lowering", "passed", how, subject)

    if selfcheck is None:
        return gap("absent")
    spec = selfcheck.plan.spec
    for task, content in tasks.items():
        if task not in selfcheck.units or spec.corpus.tasks[task] != content:
            return gap("uncovered", task)
        if not selfcheck.units[task].result.reference.passed:
            return gap("failed", task)
    if spec.sandbox != sandbox:
        return gap("other-sandbox")
    for toolchain in toolchains:
        if toolchain not in spec.toolchains:
            return gap("other-toolchain", toolchain.language)
    return None


def _chosen(spec: PolyglotSpec) -> Iterator[Deviation]:
    protocol = asdict(Rules())
    for name, value in asdict(spec.rules).items():
        if value != protocol[name]:
            yield Deviation(name.replace("_", "-"), "lowering", brief(protocol[name]), brief(value))
    if spec.aider.source_sha256 not in AIDERS:
        source = spec.aider.source_sha256[:12]
        yield Deviation("aider", "lowering", " or ".join(AIDERS.values()), source, spec.aider.version)
    if changed := [name for name, pinned in PROMPTS.items() if spec.prompts.get(name) != pinned]:
        yield Deviation("prompts", "lowering", "", ", ".join(changed))
    if spec.order != fixed_order(spec.order):
        yield Deviation("order", "lowering", "fixed", "own")


def deviations(evidence: PolyglotEvidence) -> Iterator[Deviation]:
    """Yield each way in which a run differs from the protocol. A sampled run may have any seed."""
    is_sampled = evidence.plan.spec.rules.temperature > 0
    for deviation in setup_deviations(evidence):
        if not (is_sampled and deviation.code == "seed"):
            yield deviation
    yield from endpoint_deviations(evidence, list(evidence.units.values()))


def setup_deviations(evidence: PolyglotEvidence) -> Iterator[Deviation]:
    """Yield those of the settings, the machine and the requests."""
    spec, notes = evidence.plan.spec, [note.result for note in evidence.notes]
    yield from _chosen(spec)
    selfcheck = evidence.earlier.get("selfcheck")
    if gap := selfcheck_gap(selfcheck, spec.corpus.tasks, spec.sandbox, spec.toolchains):
        yield gap
    elif selfcheck:
        checked = {machine.id for machine in selfcheck.machines}
        if any(machine.id not in checked for machine in evidence.machines):
            yield Deviation("selfcheck-elsewhere", "noted", "", "")
    yield from sandbox_deviations(spec.sandbox)
    yield from thread_deviations(spec.corpus.tasks)
    yield from toolchain_deviations(spec.toolchains)
    exchanges = list(exchanges_in(evidence.units))
    # A parameter that was refused in an abandoned attempt stays out for the rest of that session.
    refusals = [exchange for exchange in exchanges_in(notes) if exchange.refused_parameter]
    yield from parameter_deviations(spec.rules.parameters, [*exchanges, *refusals])
    yield from extra_body_deviations(spec.model, [*exchanges, *refusals])
    yield from note_deviations(notes)
    if any(isinstance(note, Ready) and note.context_tokens is None for note in notes):
        yield Deviation("context-unchecked", "noted", "", "")


def earned(spec: PolyglotSpec, found: Iterable[Deviation]) -> Claim:
    """Give the claim of a complete run with these deviations."""
    scope = "smoke" if spec.model.test_double else spec.corpus.scope
    lowered = any(deviation.effect == "lowering" for deviation in found)
    return "local-benchmark" if scope == "real-data" and not lowered else scope
