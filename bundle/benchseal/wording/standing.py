"""A standing, and the findings behind it, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from benchseal.format.authorship import AuthorshipOutcome
from benchseal.format.replay import ReplayOutcome, ReplayVerdict
from benchseal.format.text import counted, day
from benchseal.signing.findings import Signed
from benchseal.signing.statements import Retraction, Signer
from benchseal.verifier.standing import Checker, Dispute, LinkCheck, Standing

_CHECKERS: dict[Checker, str] = {
    "publisher": "its publisher only",
    "stranger": "an unknown key",
    "trusted": "another key",
}


def label(standing: Standing) -> str:
    """Give `declared`, `refuted`, `retracted`, `checked`, or `checked on a sample of 20`."""
    samples = [check.confirmed for check in standing.links if check.confirmed < check.units]
    if standing.level == "checked" and samples:
        return f"checked on a sample of {min(samples):,}"
    return standing.level


def sentence(standing: Standing) -> str:
    """Say who refuted a run and on which task, or why it was retracted."""
    sentences = []
    if standing.refutations:
        first = standing.refutations[0]
        others = {(dispute.runner, dispute.unit) for dispute in standing.refutations[1:]}
        others.discard((first.runner, first.unit))
        more = f" and {counted(len(others), 'more task')}" if others else ""
        sentences.append(
            f"Refuted by {signer_text(first.signer)} on {first.runner} {first.unit}{more}: {objection(first)}"
        )
    if standing.retraction:
        sentences.append(f"Retracted by its publisher {withdrawal(standing.retraction.outcome)}")
    return " ".join(f"{text.removesuffix('.')}." for text in sentences)


def signer_text(signer: Signer) -> str:
    return f"{signer.name} ({signer.fingerprint})" if signer.name else signer.fingerprint


def objection(dispute: Dispute) -> str:
    what = "a replay disagrees" if dispute.code == "disagreement" else "authorship contradicted"
    return f"{what} ({dispute.detail})" if dispute.detail else what


def withdrawal(retraction: Retraction) -> str:
    """Give `on 2027-01-02: REASON.`, with any replacement."""
    text = f"on {day(retraction.retracted)}: {retraction.reason.removesuffix('.')}."
    return f"{text} It is replaced by run {retraction.replaced_by[:12]}." if retraction.replaced_by else text


def link_text(check: LinkCheck) -> str:
    """Give such as `3 of 225 replayed by another key`, or `authorship only declared`."""
    if check.by == "nobody":
        return {
            "grades": "not replayed" if check.units else "cannot be replayed",
            "conversations": "no conversation checked",
            "authorship": "authorship only declared",
        }[check.link]
    count = f"{check.confirmed:,} of {check.units:,}"
    done = {
        "grades": "replayed" if check.confirmed == check.units else f"{count} replayed",
        "conversations": f"{count} conversations checked",
        "authorship": f"authorship checked on {count}",
    }[check.link]
    unjudged = f", {check.drawn - check.confirmed:,} not confirmed" if check.confirmed < check.drawn else ""
    return f"{done} by {_CHECKERS[check.by]}{unjudged}"


def link_tally(counts: Mapping[ReplayVerdict, int]) -> str:
    """Give `3 agreed, 0 disagreed, 1 not checked`."""
    return f"{counts['agreed']} agreed, {counts['disagreed']} disagreed, {counts['not-replayed']} not checked"


def finding_lines(runner: str, finding: Signed[Any], who: str = "") -> Iterator[str]:
    """Say what one signed file found of one runner. `who` names its signer, if that is not shown already."""
    by = f"; by {who}" if who else ""
    outcome = finding.outcome
    if isinstance(outcome, Retraction) or all(unit.runner != runner for unit in outcome.findings):
        return
    sample = "" if outcome.sample is None else f" (a sample of {outcome.sample}, seed {outcome.seed})"
    if isinstance(outcome, ReplayOutcome):
        yield (
            f"replayed: {outcome.count('agreed', runner)} agreed, {outcome.count('disagreed', runner)} "
            f"disagreed, {outcome.count('not-replayed', runner)} not replayed{sample}{by}, "
            f"on {outcome.machine}, {day(outcome.replayed)}"
        )
        for name, counts in outcome.link_counts(runner).items():
            yield f"replayed {name}: {link_tally(counts)}{by}"
    elif isinstance(outcome, AuthorshipOutcome):
        on_word = " (its weights on the checker's word)" if outcome.by_own_server else ""
        yield (
            f"authorship: {outcome.count('consistent', runner)} consistent, "
            f"{outcome.count('contradicted', runner)} contradicted, {outcome.count('inconclusive', runner)} "
            f"inconclusive{sample}, against {outcome.weights}{on_word}{by}, on {outcome.machine}, "
            f"{day(outcome.checked)}"
        )
