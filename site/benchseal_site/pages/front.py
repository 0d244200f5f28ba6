"""What ran, where, how well, and what that proves."""

from collections.abc import Sequence

from benchseal.verifier.results import Verification
from benchseal.wording import meaning_of
from benchseal_site.build.published import FRONT, ORDER, Published
from benchseal_site.build.staging import Place, Staging
from benchseal_site.html.markup import (
    bullets,
    clip,
    heading,
    link,
    paragraph,
    tag,
    under,
)
from benchseal_site.html.tables import Cell, Row, Table, listing, table
from benchseal_site.pages.leaderboards import boards_of, leaderboards
from benchseal_site.pages.overview import overview
from benchseal_site.pages.shown import (
    CLAIM_MEANINGS,
    NO_PROOF,
    ONE_SAMPLE,
    Shown,
    claim_mark,
    shown_runners,
)
from benchseal_site.pages.trust import chain_line, meanings, trust_notice

_COLUMNS = ("Run", "Suite", "Result", "Claim", "Model or basis", "Machine", "Evidence")


def stage_front_page(
    runs: Sequence[Published], bundles: Sequence[Verification], others: Sequence[Place], staging: Staging
) -> Place:
    """Stage the overview of all `bundles`. `others` are the pages of those that hold plain files."""
    rows = Table(_COLUMNS, [_row(shown) for run in reversed(runs) for shown in shown_runners(run)])
    staging.file(ORDER, "".join(f"{run.name}\n" for run in runs).encode())
    boards = boards_of(runs)
    return staging.page(
        FRONT,
        overview(boards, runs, staging),
        trust_notice(bundles),
        leaderboards(boards),
        [heading("All runs", "runs"), listing(".", "runs", rows, ("Suite", "Claim"), "stacked runs")]
        if runs
        else None,
        [
            heading("Other files", "files"),
            paragraph("These bundles hold the publisher's own files. No number in them was checked."),
            bullets(link(place.path, place.title) for place in others),
        ]
        if others
        else None,
        heading("What the marks mean", "marks"),
        meanings(mark for run in runs for result in shown_runners(run) for mark in result.chain),
        heading("What the claims mean", "claims"),
        paragraph(
            "The verifier derives each claim from the records; nobody sets it. From weakest to strongest:"
        ),
        table(
            ("Claim", "Meaning"),
            ((Cell(claim, claim_mark(claim).chip()), text) for claim, text in CLAIM_MEANINGS.items()),
        ),
        bullets((ONE_SAMPLE, NO_PROOF)),
        searched="Leaderboards, all runs, and what the marks and claims mean",
    )


def _row(shown: Shown) -> Row:
    run, outcome, score = shown.published, shown.outcome, shown.score
    suite, chain = shown.place, shown.chain
    text, headline = shown.headline, meaning_of(outcome).headline if shown.standing.counts else ""
    result = (link(suite.path, tag("strong", text)), under(clip(headline, 200)))
    name = (link(run.place.path, shown.run_label), under(run.date))
    machines = outcome.evidence.machines if outcome.evidence else []
    return (
        Cell(f"{shown.run_label}, {run.date}, {run.name}", name, run.created),
        shown.title,
        Cell(f"{text}; {headline}", result, score.mean or 0 if score else -1),
        shown.claim,
        clip(shown.basis, 200) or None,
        clip("; ".join(map(str, machines)), 200) or None,
        Cell("; ".join(mark.text for mark in chain), chain_line(chain)),
    )
