"""The frame that every runner's page shares: its claim above the results, and their limits below."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from benchseal.claims import Summary
from benchseal.run_format import JOURNAL, PLAN, SUMMARY
from benchseal.statistics import counted
from benchseal_site.markup import (
    Content,
    aside,
    bullets,
    clip,
    code,
    heading,
    joined,
    link,
    notice,
    paragraph,
    side_by_side,
    tag,
)
from benchseal_site.published import FRONT
from benchseal_site.raw_files import RawFiles
from benchseal_site.runner_pages import pages_of
from benchseal_site.section import Section
from benchseal_site.staging import Place, Staging
from benchseal_site.standing import CLAIM_MEANINGS, ONE_SAMPLE, Standing
from benchseal_site.tables import Row, state, table


def stage_runner(standing: Standing, staging: Staging, raw: RawFiles) -> Place:
    run, runner, outcome = standing.published, standing.runner, standing.outcome
    place, summary, meaning = run.suite(runner), outcome.summary, outcome.meaning
    disputes = _disputes(standing)
    body: Content = None
    if outcome.evidence:
        section = Section(
            outcome.evidence, staging, raw, (FRONT, run.place, place), standing.line(), disputes
        )
        body = pages_of(summary.protocol).body(section, summary)
    limits = {
        "Shows": meaning.shows,
        "Does not show": meaning.does_not_show,
        "Only declared": meaning.declared,
    }
    deviations = deviation_rows(summary)
    files = [name for name in (SUMMARY, PLAN, JOURNAL) if f"{runner}/{name}" in run.run.files.names]
    notes = outcome.evidence.notes if outcome.evidence else ()
    return staging.page(
        place,
        tag("p", meaning.headline[:1].upper(), meaning.headline[1:], class_="bs-lead"),
        paragraph(standing.line()),
        _status(standing) or aside(CLAIM_MEANINGS[summary.claim], " ", link("#proves", "What it proves")),
        notice(
            "bad",
            "A replay disagrees",
            link(f"{run.place.path}#replays", f"on {counted(len(disputes), 'unit')}."),
        )
        if disputes
        else None,
        standing.understatement,
        body,
        heading("What it proves, and what it does not", "proves"),
        side_by_side(
            (tag("div", tag("h3", title), bullets(lines)) for title, lines in limits.items() if lines),
            kind="limits",
        ),
        aside(ONE_SAMPLE) if outcome.evidence else None,
        heading("Protocol", "protocol"),
        paragraph(
            code(summary.protocol), ", with these deviations:" if deviations else ", with no deviation."
        ),
        table(("Deviation", "Protocol", "This run", "Effect"), deviations, kind="stacked")
        if deviations
        else None,
        paragraph(
            "Raw files: ",
            joined(
                [
                    *(link(raw.address(f"{runner}/{name}"), name) for name in files),
                    *(link(section.record_address(note), f"note {note.id}") for note in notes),
                ]
            ),
        ),
        trail=(FRONT, run.place),
        searched=meaning.headline,
    )


def deviation_rows(summary: Summary) -> list[Row]:
    return [
        (one.code, one.expected, one.actual, state(one.effect, "plain" if one.effect == "noted" else "warn"))
        for one in summary.deviations
    ]


def _status(standing: Standing) -> Content:
    summary, evidence = standing.outcome.summary, standing.outcome.evidence
    reason = tag("span", clip(summary.reason, 4000), class_="bs-line bs-reason") if summary.reason else None
    if summary.status == "planned":
        return notice("absent", "Planned, but not run.", reason)
    if summary.status == "failed":
        return notice("bad", "Failed.", "It earns no claim.", reason)
    if summary.status == "incomplete" and evidence:
        done = (
            f"{len(evidence.units):,} of {len(evidence.plan.units):,} units are done, so it earns no claim."
        )
        return notice("warn", "Incomplete.", done, reason)
    return None


def _disputes(standing: Standing) -> Mapping[str, Sequence[str]]:
    found = defaultdict(list)
    for replay in standing.published.replays:
        for finding in replay.outcome.findings:
            if (finding.runner, finding.verdict) == (standing.runner, "disagreed"):
                found[finding.unit].append(f"{finding.detail} (signed by {replay.signer.fingerprint})")
    return dict(found)
