"""A result as the site shows it: always with its claim, its model or device, and its standing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from benchseal.analysis.likeness import like_work
from benchseal.analysis.ranking.tables import why_unranked
from benchseal.analysis.results import Result, leading
from benchseal.analysis.scores import Tally
from benchseal.format.claims import CLAIMS, Claim
from benchseal.format.run_folder import RunnerName, slug
from benchseal.format.text import day
from benchseal.signing.statements import Signer
from benchseal.verifier.standing import Standing, disputes
from benchseal.verifier.summaries import RunnerOutcome
from benchseal.wording import meaning_of
from benchseal_site.build.published import FRONT, Published
from benchseal_site.build.staging import Place, Staging
from benchseal_site.html.markup import Content, Tone, chip, clip, html, joined, link, muted, notice, tag
from benchseal_site.html.tables import Cell
from benchseal_site.pages.section import rows_where
from benchseal_site.pages.trust import Mark, chain_line, link_marks, standing_mark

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
class Shown:
    published: Published
    result: Result

    @property
    def runner(self) -> RunnerName:
        return self.result.runner

    @property
    def outcome(self) -> RunnerOutcome:
        return self.published.run.runners[self.runner]

    @property
    def place(self) -> Place:
        return self.published.suite(self.runner)

    @property
    def title(self) -> str:
        return self.result.title

    @property
    def standing(self) -> Standing:
        return self.result.standing

    @property
    def run_label(self) -> str:
        """The run's label, but never its model's name beside a score that is not the model's."""
        return self.published.label if self.result.model or not self.result.tasks else self.subject

    @property
    def subject(self) -> str:
        """What a reader knows it by: the run's name, or else the model that earned the score."""
        return (
            self.result.source.name or clip(self.result.model or "", 80) or f"Run {self.published.name[:6]}"
        )

    @property
    def basis(self) -> str:
        """The model or device. A model is left out where the score is not its own."""
        if self.result.is_check and self.outcome.model:
            return "no model's score"
        return meaning_of(self.outcome).behind

    @property
    def score(self) -> Tally | None:
        """None unless all the work was done, since what is still to do has not failed, and it stands."""
        result = self.result
        return (
            result.main.tally() if result.tasks and not result.unfinished and self.standing.counts else None
        )

    @property
    def headline(self) -> str:
        """Its score, or the word for why it has none."""
        if self.score:
            return self.score.headline
        return self.result.status if self.standing.counts else self.standing.level

    def task_pages(self, staging: Staging) -> Mapping[str, str]:
        """Give each task's address, once the pages are staged. An imported sample may have only a row."""
        folder = self.place.path.rpartition("/")[0]
        own = {name: f"{folder}/{slug(task.unit)}.html" for name, task in self.result.tasks.items()}
        return {
            name: path if path in staging.pages else self.place.path + rows_where("samples", find=name)
            for name, path in own.items()
        }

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
        return notice("warn", f"{self.place.title}:", text) if text else None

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
        meaning, score = meaning_of(self.outcome), self.score
        return link(
            self.place.path,
            tag("span", self.title, tag("span", self.claim.shown), class_="bs-label"),
            muted(score.name) if score and not score.is_verdict else None,
            tag("span", score.value_text if score else muted(self.headline), class_="bs-value"),
            tag("span", chip(score.unanswered_text, "warn")) if score and score.unanswered else None,
            tag("span", clip(meaning.headline, 200)) if self.standing.counts else None,
            muted(clip(self.outcome.summary.reason or self.basis, 200)),
            more,
            tag("span", joined((mark.chip() for mark in self.doubts), " "), class_="bs-foot")
            if self.outcome.evidence
            else None,
            class_="bs-tile" if score else "bs-tile bs-absent",
        )


def signers_of(published: Published) -> list[Signer]:
    """Give those who stand behind a run. Anyone can add a signature, so the builder's keys come first."""
    signers = published.verification.signers
    return [signer for signer in signers if signer.trusted] or list(signers)


def signer_names(published: Published) -> list[str]:
    """Name them as their collection does, or else by the start of their fingerprints."""
    return [signer.name or clip(signer.fingerprint, 16) for signer in signers_of(published)]


def shown_of(published: Published, runner: RunnerName) -> Shown:
    """Give the result that headlines a runner."""
    return Shown(published, leading([result for result in published.results if result.runner == runner]))


def shown_runners(published: Published) -> list[Shown]:
    return [shown_of(published, runner) for runner in published.run.runners]


def comparable(runs: Sequence[Published]) -> list[list[Shown]]:
    """Give each set of like work that several runs did, in the runs' order. Those with models come first."""
    by_manifest = {run.manifest_sha256: run for run in runs}
    ranked = (result for run in runs for result in run.results if not why_unranked(result))
    groups = [
        [Shown(by_manifest[str(result.source.manifest_sha256)], result) for result in group]
        for group in like_work(ranked)
    ]
    groups.sort(key=lambda group: (group[0].result.model is None, group[0].result.is_check))
    return [group for group in groups if len({shown.published.name for shown in group}) > 1]
