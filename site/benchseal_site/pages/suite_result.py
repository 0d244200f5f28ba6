"""How far a result can be believed. A claim is always shown with its model or device, and its replays."""

from dataclasses import dataclass
from functools import cached_property

from markupsafe import Markup

from benchseal.analysis.ranking.entrants import Entrant
from benchseal.analysis.sides import run_name
from benchseal.analysis.views import view_of
from benchseal.format.claims import CLAIMS, Claim
from benchseal.format.run_folder import RunnerName
from benchseal.format.text import day
from benchseal.verifier.standing import Standing, disputes
from benchseal.verifier.summaries import RunnerOutcome
from benchseal.wording import meaning_of
from benchseal_site.build.published import FRONT, Published
from benchseal_site.html.markup import Content, Tone, chip, clip, html, joined, link, muted, notice, tag
from benchseal_site.html.tables import Cell
from benchseal_site.pages.trust import Mark, chain_line, link_marks, standing_mark
from benchseal_site.protocols import HeadlineScore, pages_of

ONE_SAMPLE = "One round is one sample: the same run, done again, can score differently."
NO_PROOF = "No check proves that a timing is true, or that no worse run was thrown away."
CLAIM_MEANINGS: dict[Claim, str] = {
    "none": "The work was planned, is unfinished or failed. Nothing is claimed.",
    "smoke": "The pipeline works, on samples, a subset, a changed budget or a test double. Not a score.",
    "executed": "Every task and seed ran, on generated data or on the publisher's own inputs.",
    "real-data": "Every task and seed ran on the pinned public data.",
    "local-benchmark": "All 225 pinned Polyglot tasks ran under the protocol, after a passing self-check.",
}
_CLAIM_TONES: dict[Claim, Tone] = {
    "none": "absent",
    "smoke": "warn",
    "executed": "plain",
    "real-data": "plain",
    "local-benchmark": "plain",
}


def claim_mark(claim: Claim) -> Mark:
    return Mark("claims", "no claim" if claim == "none" else claim, _CLAIM_TONES[claim])


@dataclass(frozen=True)
class SuiteResult:
    """One runner of one run."""

    published: Published
    runner: RunnerName

    @property
    def outcome(self) -> RunnerOutcome:
        return self.published.run.runners[self.runner]

    @property
    def ranked(self) -> Entrant | None:
        """Its main result in a ranking, if it is complete."""
        return next((one for one in self.published.entrants if one.runner == self.runner), None)

    @property
    def title(self) -> str:
        """What its score is a score of."""
        return self.ranked.benchmark.title if self.ranked else self.published.suite(self.runner).title

    @property
    def run_label(self) -> str:
        """The run's label, but never its model's name beside a score that is not the model's."""
        run = self.published
        is_models = self.ranked is None or self.ranked.model is not None
        return run.label if is_models or run_name(run.run) else f"Run {run.name[:6]}"

    @property
    def basis(self) -> str:
        """The model or device. A model is left out where the score is not its own."""
        view = self.published.side.runners.get(self.runner)
        if view and view.model_name and self.ranked and self.ranked.benchmark.is_check:
            return "no model's score"
        return meaning_of(self.outcome).behind

    @property
    def score(self) -> HeadlineScore | None:
        """None unless all the work was done: what is still to do has not failed."""
        view = view_of(self.outcome)
        return pages_of(view.summary.protocol).score(view) if view and view.evidence.finished else None

    @property
    def claim(self) -> Cell:
        """It sorts from weakest to strongest."""
        summary = self.outcome.summary
        tone: Tone = "bad" if summary.status == "failed" else "absent"
        status = None if summary.status == "complete" else (chip(summary.status, tone), " ")
        understated = (" ", chip("understated", "warn")) if meaning_of(self.outcome).understated else None
        return Cell(
            summary.claim,
            (status, claim_mark(summary.claim).chip(), understated),
            CLAIMS.index(summary.claim),
        )

    @property
    def understatement(self) -> Content:
        """A notice, if the transcripts show that the score is too low."""
        text = meaning_of(self.outcome).understated
        return notice("warn", f"{self.published.suite(self.runner).title}:", text) if text else None

    @cached_property
    def standing(self) -> Standing:
        return self.published.verification.standing(self.runner)

    @property
    def signed(self) -> Mark:
        if self.published.verification.trusted:
            return Mark("signed", "signed by the builder's key", "plain")
        return Mark("signed", "signed by an unknown key", "warn")

    @property
    def rechecked(self) -> list[Mark]:
        """Its standing, and who confirmed what; or that it is imported, and nobody can."""
        if not self.standing.counts:
            return [standing_mark(self.standing)]
        if self.outcome.evidence and not self.published.run.processes:
            return [Mark("imported", "imported: grading and model not checked", "declared")]
        return [standing_mark(self.standing), *link_marks(self.standing)]

    @property
    def disputed(self) -> Mark | None:
        """A stranger's word, which is shown and changes nothing."""
        against = disputes(self.published.verification.findings)
        if any(dispute.runner == self.runner and not dispute.signer.trusted for dispute in against):
            return Mark("standing", "disputed by an unknown key", "warn")
        return None

    @property
    def differs(self) -> Mark | None:
        """For an imported result whose harness states another value than its samples give."""
        return (
            Mark("recomputed", "its harness states another value", "warn")
            if meaning_of(self.outcome).differs
            else None
        )

    @property
    def stamped(self) -> Mark:
        if self.published.timestamp is None:
            return Mark("timestamp", "no timestamp", "absent")
        return Mark("timestamp", f"existed by {day(self.published.timestamp[0].time)}", "plain")

    @property
    def chain(self) -> list[Mark]:
        """Every link, in order."""
        recomputed = Mark("recomputed", "recomputed", "plain") if self.outcome.evidence else None
        marks = (self.signed, self.differs or recomputed, *self.rechecked, self.disputed, self.stamped)
        return list(filter(None, marks))

    @property
    def doubts(self) -> list[Mark]:
        """The links that stand beside every score."""
        unknown = None if self.published.verification.trusted else self.signed
        return list(filter(None, (unknown, self.differs, *self.rechecked)))

    def line(self, *, whole: bool = False) -> Markup:
        """Show the claim, the doubts or the `whole` chain, and the model or device."""
        claim = link(f"{FRONT.path}#claims", self.claim.shown, class_="bs-mark")
        marks = chain_line(self.chain if whole else self.doubts)
        return html(claim, " ", marks, " ", muted(meaning_of(self.outcome).behind))

    def card(self, *more: Content) -> Markup:
        place, meaning, score = self.published.suite(self.runner), meaning_of(self.outcome), self.score
        value: Content = score.text if score else muted(self.outcome.summary.status)
        if not self.standing.counts:
            value = muted(self.standing.level)
        return link(
            place.path,
            tag("span", self.title, tag("span", self.claim.shown), class_="bs-label"),
            tag("span", value, class_="bs-value"),
            tag("span", clip(meaning.headline, 200)),
            muted(clip(self.outcome.summary.reason or self.basis, 200)),
            more,
            tag("span", joined((mark.chip() for mark in self.doubts), " "), class_="bs-foot")
            if self.outcome.evidence
            else None,
            class_="bs-tile" if score and self.standing.counts else "bs-tile bs-absent",
        )


def suite_results(published: Published) -> list[SuiteResult]:
    return [SuiteResult(published, runner) for runner in published.run.runners]


def cards(published: Published) -> Markup:
    return tag("div", (suite_result.card() for suite_result in suite_results(published)), class_="bs-cards")
