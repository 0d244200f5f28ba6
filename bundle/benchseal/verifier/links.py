"""Who has checked which link of a runner's chain, and on how many units, from the signed files given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from benchseal.format.evidence import Evidence
from benchseal.format.replay import ReplayVerdict
from benchseal.format.text import day
from benchseal.protocols import protocol_named
from benchseal.protocols.shared.model import OWN_PURPOSES, ModelIdentity, exchanges_in
from benchseal.signing.statements import Authorship, Replay
from benchseal.verifier.summaries import Run

ONLY_DECLARED = "Who wrote the replies is only declared here: see benchseal authorship."
"""For a command that shows a model's score, and takes no signed check."""


def model_of(evidence: Evidence[Any, Any, Any] | None) -> ModelIdentity | None:
    """Give the model that a runner asked, if it asked one."""
    model = getattr(evidence.plan.spec, "model", None) if evidence else None
    return model if isinstance(model, ModelIdentity) else None


def answered_units(evidence: Evidence[Any, Any, Any]) -> list[str]:
    """List the units that hold a reply of the model."""
    in_process = protocol_named(evidence.plan.protocol).answered_in_process
    if in_process:
        return list(in_process(evidence))

    def is_answered(result: object) -> bool:
        return any(one.outcome == "reply" and one.purpose not in OWN_PURPOSES for one in exchanges_in(result))

    return [unit for unit, entry in evidence.units.items() if is_answered(entry.result)]


@dataclass(frozen=True)
class AuthorshipStatus:
    """How far one runner's replies are shown to be its model's. It goes wherever the score does."""

    level: Literal["declared", "own", "unknown", "trusted", "contradicted"]
    """The middle three say whose key signed the check: the publisher's, an unknown one or a trusted one."""
    consistent: int = 0
    units: int = 0

    def __str__(self) -> str:
        if self.level == "declared":
            return "authorship only declared"
        if self.level == "contradicted":
            return "authorship contradicted"
        who = {"own": "its publisher only", "unknown": "an unknown key", "trusted": "another key"}[self.level]
        return f"authorship checked on {self.consistent:,} of {self.units:,} by {who}"


def authorship_status(
    evidence: Evidence[Any, Any, Any] | None, checks: Sequence[Authorship]
) -> AuthorshipStatus | None:
    """Give any contradiction, or else the most that the most independent checker confirmed.

    None for a runner that asked no model.
    """
    if evidence is None or model_of(evidence) is None:
        return None
    if any(check.outcome.count("contradicted", evidence.runner) for check in checks):
        return AuthorshipStatus("contradicted")
    units = set(answered_units(evidence)) if checks else set()
    confirmed = []
    for check in checks:
        own = (found for found in check.outcome.findings if found.runner == evidence.runner)
        count = len(units & {found.unit for found in own if found.verdict == "consistent"})
        if count:
            confirmed.append((not check.by_publisher, check.signer.trusted, count))
    if not confirmed:
        return AuthorshipStatus("declared")
    independent, trusted, count = max(confirmed)
    if not independent:
        return AuthorshipStatus("own", count, len(units))
    return AuthorshipStatus("trusted" if trusted else "unknown", count, len(units))


def fully_checked(run: Run | None, checks: Sequence[Authorship]) -> set[str]:
    """Name the runners whose every reply a trusted key, not the publisher's, found consistent."""
    found = (
        {name: authorship_status(one.evidence, checks) for name, one in run.runners.items()} if run else {}
    )
    return {
        name for name, one in found.items() if one and one.level == "trusted" and one.consistent == one.units
    }


def authorship_lines(runner: str, checks: Sequence[Authorship]) -> Iterator[str]:
    """Describe each signed check of one runner's authorship."""
    for check in checks:
        outcome = check.outcome
        if not any(found.runner == runner for found in outcome.findings):
            continue
        sample = "" if outcome.sample is None else f" (a sample of {outcome.sample})"
        yield (
            f"{outcome.count('consistent', runner)} consistent, {outcome.count('contradicted', runner)} "
            f"contradicted, {outcome.count('inconclusive', runner)} inconclusive{sample}, against "
            f"{outcome.weights}; by {check.who}, on {outcome.machine}, {day(outcome.checked)}"
        )


def link_lines(runner: str, replays: Sequence[Replay]) -> Iterator[str]:
    """Describe the further links that signed replays checked: conversations and training."""
    for replay in replays:
        for name, counts in replay.outcome.link_counts(runner).items():
            yield f"{name}: {link_tally(counts)}; by {replay.who}"


def link_tally(counts: Mapping[ReplayVerdict, int]) -> str:
    """Give `3 agreed, 0 disagreed, 1 not checked`."""
    return f"{counts['agreed']} agreed, {counts['disagreed']} disagreed, {counts['not-replayed']} not checked"
