"""How far a result can be believed. A claim is always shown with its model or device, and its replays."""

from dataclasses import dataclass

from markupsafe import Markup

from benchseal.analysis.views import view_of
from benchseal.format.claims import CLAIMS, Claim
from benchseal.format.run_folder import RunnerName
from benchseal.signing.statements import Replay, Signer
from benchseal.verifier.summaries import RunnerOutcome
from benchseal_site.build.published import Published
from benchseal_site.html.markup import Content, Tone, chip, clip, code, html, link, muted, notice, tag
from benchseal_site.html.tables import Cell, state
from benchseal_site.protocols import HeadlineScore, pages_of

ONE_SAMPLE = "One round is one sample: the same run, done again, can score differently."
NO_PROOF = (
    "No check proves that a named model wrote an answer, that a timing is true, "
    "or that no worse run was thrown away."
)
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
    "real-data": "good",
    "local-benchmark": "good",
}


def claim_chip(claim: Claim) -> Markup:
    return chip("no claim" if claim == "none" else claim, _CLAIM_TONES[claim])


def trust_chip(signer: Signer) -> Markup:
    return chip("trusted", "good") if signer.trusted else chip("not trusted", "warn")


def signer_line(signer: Signer, *, short: bool = False) -> Content:
    name = clip(signer.fingerprint, 16) if short else signer.fingerprint
    return tag("span", code(name), " ", trust_chip(signer), class_="bs-line", title=signer.fingerprint)


@dataclass(frozen=True)
class SuiteResult:
    """One runner of one run."""

    published: Published
    runner: RunnerName

    @property
    def outcome(self) -> RunnerOutcome:
        return self.published.run.runners[self.runner]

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
        understated = (" ", chip("understated", "warn")) if self.outcome.meaning.understated else None
        return Cell(
            summary.claim, (status, claim_chip(summary.claim), understated), CLAIMS.index(summary.claim)
        )

    @property
    def understatement(self) -> Content:
        """A notice, if the transcripts show that the score is too low."""
        text = self.outcome.meaning.understated
        return notice("warn", f"{self.published.suite(self.runner).title}:", text) if text else None

    @property
    def replayed(self) -> Cell:
        """Any disagreement; otherwise the most that the most independent replayer confirmed."""
        replays, evidence = self.published.replays, self.outcome.evidence
        if any(replay.outcome.count("disagreed", self.runner) for replay in replays):
            return state("a replay disagrees", "bad")
        units = evidence.units.keys() if evidence else set()
        agreed = [
            (not replay.by_publisher, replay.signer.trusted, count)
            for replay in replays
            if (count := len(units & self._agreed(replay)))
        ]
        if not agreed:
            return state("not replayed", "absent")
        independent, trusted, count = max(agreed)
        done = "replayed" if count == len(units) else f"{count:,} of {len(units):,} replayed"
        if not independent:
            return state(f"{done} by its publisher only", "declared")
        return (
            state(f"{done} by another key", "good") if trusted else state(f"{done} by an unknown key", "warn")
        )

    def _agreed(self, replay: Replay) -> set[str]:
        findings = replay.outcome.findings
        return {one.unit for one in findings if (one.runner, one.verdict) == (self.runner, "agreed")}

    def line(self) -> Markup:
        return html(self.claim.shown, " ", self.replayed.shown, " ", muted(self.outcome.meaning.behind))

    def card(self, *more: Content) -> Markup:
        place, meaning, score = self.published.suite(self.runner), self.outcome.meaning, self.score
        return link(
            place.path,
            tag("span", place.title, tag("span", self.claim.shown), class_="bs-label"),
            tag("span", score.text if score else muted(self.outcome.summary.status), class_="bs-value"),
            tag("span", clip(meaning.headline, 200)),
            muted(clip(self.outcome.summary.reason or meaning.behind, 200)),
            more,
            tag("span", self.replayed.shown, class_="bs-foot") if self.outcome.evidence else None,
            class_="bs-tile" if score else "bs-tile bs-absent",
        )


def suite_results(published: Published) -> list[SuiteResult]:
    return [SuiteResult(published, runner) for runner in published.run.runners]


def cards(published: Published) -> Markup:
    return tag("div", (suite_result.card() for suite_result in suite_results(published)), class_="bs-cards")
