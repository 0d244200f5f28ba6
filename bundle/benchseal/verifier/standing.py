"""A result's standing: what the keys that the reader gave have found, or withdrawn.

It is decided here alone. A finding or a retraction by any other key is kept for display, and changes nothing.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from benchseal.format.authorship import AuthorshipOutcome
from benchseal.format.records import Count, Record
from benchseal.format.replay import CONVERSATION, ReplayOutcome
from benchseal.protocols.shared.model import OWN_PURPOSES, exchanges_in
from benchseal.signing.findings import Findings, Signed, of_kind
from benchseal.signing.statements import Retraction, Signer
from benchseal.verifier.summaries import RunnerOutcome

Level = Literal["declared", "checked", "refuted", "retracted"]
LinkName = Literal["grades", "conversations", "authorship"]
Checker = Literal["nobody", "publisher", "stranger", "trusted"]
"""The last is a key that the reader gave, and that has not sealed the bundle."""

CONFIRMED_PERCENT = 90
"""A finding covers a link if it confirms this much of the sample that it drew.

An honest run has a few units that cannot be judged. With many, its publisher could have chosen the sample.
"""


class LinkCheck(Record, frozen=True):
    """The best finding on one link of a runner's chain."""

    link: LinkName
    units: Count
    """How many could be checked. 0 for the grades of a protocol that has no replay."""
    by: Checker = "nobody"
    drawn: Count = 0
    confirmed: Count = 0

    @property
    def is_covered(self) -> bool:
        return self.by == "trusted" and 100 * self.confirmed >= CONFIRMED_PERCENT * self.drawn


class Dispute(Record, frozen=True):
    """A unit on which a replay disagrees, or whose authorship is contradicted."""

    signer: Signer
    code: Literal["disagreement", "authorship"]
    runner: str
    unit: str
    detail: str


class Standing(Record, frozen=True):
    """Of one runner. A refutation or a retraction holds for every runner of its bundle."""

    level: Level = "declared"
    links: tuple[LinkCheck, ...] = ()
    """Each link that applies."""
    refutations: tuple[Dispute, ...] = ()
    retraction: Signed[Retraction] | None = None

    @property
    def counts(self) -> bool:
        """Whether the result may have a place, a headline or a point on a plot, or be a baseline."""
        return self.level in ("declared", "checked")

    @property
    def authorship(self) -> LinkCheck | None:
        """None unless benchseal asked a model itself: only then are there replies to check."""
        return next((check for check in self.links if check.link == "authorship"), None)

    @property
    def every_reply_checked(self) -> bool:
        check = self.authorship
        return self.counts and check is not None and check.is_covered and check.confirmed == check.units


DECLARED = Standing()


def standing_of(outcome: RunnerOutcome | None, findings: Findings) -> Standing:
    """Decide a runner's standing or, without one, whether the bundle is refuted or retracted.

    `findings` are those about its bundle. A retraction hides no refutation.
    """
    refutations = tuple(dispute for dispute in disputes(findings) if dispute.signer.trusted)
    withdrawals = filter(withdraws, of_kind(findings, Retraction))
    retraction = max(withdrawals, key=lambda signed: signed.outcome.retracted, default=None)
    links = tuple(_links(outcome, findings)) if outcome else ()
    level: Level = "declared"
    if refutations:
        level = "refuted"
    elif retraction:
        level = "retracted"
    elif links and all(check.is_covered for check in links):
        level = "checked"
    return Standing(level, links, refutations, retraction)


def withdraws(retraction: Signed[Retraction]) -> bool:
    """Anyone can add a signature to a bundle, so having sealed it is not enough."""
    return retraction.signer.trusted and retraction.by_publisher


def disputes(findings: Findings) -> Iterator[Dispute]:
    """Give what any key disputes, whether the reader gave it or not."""
    for replay in of_kind(findings, ReplayOutcome):
        for task in replay.outcome.findings:
            if task.verdict == "disagreed":
                yield Dispute(replay.signer, "disagreement", task.runner, task.unit, task.detail)
    for check in of_kind(findings, AuthorshipOutcome):
        for unit in check.outcome.findings:
            if unit.verdict == "contradicted":
                yield Dispute(check.signer, "authorship", unit.runner, unit.unit, unit.detail)


def answered_units(outcome: RunnerOutcome) -> list[str]:
    """List the units that hold a reply of the model."""
    if outcome.evidence is None or outcome.model is None:
        return []
    if outcome.protocol.answered_in_process:
        return list(outcome.protocol.answered_in_process(outcome.evidence))

    def is_answered(result: object) -> bool:
        return any(one.outcome == "reply" and one.purpose not in OWN_PURPOSES for one in exchanges_in(result))

    return [unit for unit, entry in outcome.evidence.units.items() if is_answered(entry.result)]


def conversation_units(outcome: RunnerOutcome) -> set[str]:
    """Give the scored units whose replay has requests and replies to check, besides the grades."""
    if outcome.protocol.answered_in_process:
        return set()
    return _scored_units(outcome).intersection(map(outcome.protocol.replayed_with, answered_units(outcome)))


def _scored_units(outcome: RunnerOutcome) -> set[str]:
    """A unit that is no part of the score, such as a preflight, confirms nothing."""
    replayed_units = outcome.protocol.replayed_units
    return set(replayed_units(outcome.evidence)) if replayed_units and outcome.evidence else set()


def _links(outcome: RunnerOutcome, findings: Findings) -> Iterator[LinkCheck]:
    evidence = outcome.evidence
    if evidence is None:
        return
    # A stranger's finding that disputes one unit vouches for no other.
    findings = tuple(finding for finding in findings if not any(disputes((finding,))))
    grades, conversations, replies = [], [], []
    for replay in of_kind(findings, ReplayOutcome):
        tasks = [task for task in replay.outcome.findings if task.runner == evidence.runner]
        grades.append((replay, {task.unit: task.verdict == "agreed" for task in tasks}))
        conversations.append((replay, {task.unit: task.link_agreed(CONVERSATION) for task in tasks}))
    for check in of_kind(findings, AuthorshipOutcome):
        units = [unit for unit in check.outcome.findings if unit.runner == evidence.runner]
        replies.append((check, {unit.unit: unit.verdict == "consistent" for unit in units}))

    yield _best("grades", _scored_units(outcome), grades)
    if asked := conversation_units(outcome):
        yield _best("conversations", asked, conversations)
    if outcome.model:
        yield _best("authorship", set(answered_units(outcome)), replies)


def _best(link: LinkName, units: set[str], samples: list[tuple[Signed[Any], dict[str, bool]]]) -> LinkCheck:
    """Choose among findings, each with whether it confirmed each unit that it drew."""
    checks = [LinkCheck(link, len(units))]
    for finding, verdicts in samples:
        drawn = [is_confirmed for unit, is_confirmed in verdicts.items() if unit in units]
        if any(drawn):
            checks.append(LinkCheck(link, len(units), _checker(finding), len(drawn), sum(drawn)))
    worth: Mapping[Checker, int] = {"nobody": 0, "publisher": 1, "stranger": 2, "trusted": 3}
    return max(checks, key=lambda check: (check.is_covered, worth[check.by], check.confirmed))


def _checker(finding: Signed[Any]) -> Checker:
    if finding.by_publisher:
        return "publisher"
    return "trusted" if finding.signer.trusted else "stranger"
