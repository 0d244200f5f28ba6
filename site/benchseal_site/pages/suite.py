"""The frame that every runner's page shares: its claim above the results, and its raw files below."""

from benchseal.format.run_folder import JOURNAL, PLAN, SUMMARY
from benchseal.format.text import counted
from benchseal.verifier.standing import disputes
from benchseal.wording import meaning_of
from benchseal_site.build.published import FRONT
from benchseal_site.build.raw_files import RawFiles
from benchseal_site.build.staging import Place, Staging
from benchseal_site.html.markup import (
    Content,
    aside,
    clip,
    code,
    heading,
    joined,
    link,
    notice,
    paragraph,
    tag,
)
from benchseal_site.pages.section import SuiteSection
from benchseal_site.pages.shown import CLAIM_MEANINGS, Shown
from benchseal_site.pages.trust import standing_notice
from benchseal_site.protocols import body_of


def stage_runner(shown: Shown, staging: Staging, raw: RawFiles) -> Place:
    run, runner, outcome = shown.published, shown.runner, shown.outcome
    place, summary, meaning = shown.place, outcome.summary, meaning_of(outcome, shown.standing)
    files = [name for name in (SUMMARY, PLAN, JOURNAL) if f"{runner}/{name}" in run.run.files.names]
    links = [link(raw.address(f"{runner}/{name}"), name) for name in files]
    body: Content = None
    if outcome.evidence:
        section = SuiteSection(
            outcome.evidence,
            staging,
            raw,
            (FRONT, run.place, place),
            shown.line(),
            tuple(one for one in disputes(run.verification.findings) if one.runner == runner),
        )
        body = body_of(section, summary)
        links += (link(section.record_address(note), f"note {note.id}") for note in outcome.evidence.notes)
    return staging.page(
        place,
        standing_notice(shown.standing, run.place.path),
        tag("p", meaning.headline[:1].upper(), meaning.headline[1:], class_="bs-lead"),
        paragraph(shown.line(whole=True)),
        _status(shown)
        or aside(CLAIM_MEANINGS[summary.claim], " ", link(f"{run.place.path}#proves", "What it proves")),
        shown.understatement,
        body,
        heading("Protocol", "protocol"),
        paragraph(
            code(summary.protocol),
            ", with ",
            link(f"{run.place.path}#protocols", counted(len(summary.deviations), "deviation")),
            ".",
        ),
        paragraph("Raw files: ", joined(links)),
        trail=(FRONT, run.place),
        searched=f"{meaning.behind} · {meaning.headline}",
    )


def _status(shown: Shown) -> Content:
    summary, evidence = shown.outcome.summary, shown.outcome.evidence
    reason = tag("span", clip(summary.reason, 4000), class_="bs-line bs-reason") if summary.reason else None
    if summary.status == "planned":
        return notice("absent", "Planned, but not run.", reason)
    if summary.status == "failed":
        return notice("bad", "Failed.", "It earns no claim.", reason)
    if summary.status == "incomplete" and evidence:
        done = f"{len(evidence.units):,} of {evidence.planned:,} tasks are done, so it earns no claim."
        if len(evidence.units) == evidence.planned:
            done = "Every task has a record, but the run did not end, so it earns no claim."
        return notice("warn", "Incomplete.", done, reason)
    return None
