"""What ran, where, how well, and what that proves."""

from collections.abc import Sequence

from benchseal.format.text import day
from benchseal_site.build.published import CHECK, FRONT, Published, machines_of
from benchseal_site.build.staging import Place, Staging
from benchseal_site.html.markup import (
    Content,
    aside,
    bullets,
    clip,
    heading,
    joined,
    link,
    muted,
    paragraph,
    tag,
)
from benchseal_site.html.tables import Cell, Row, Table, csv_link, table
from benchseal_site.pages.suite_result import (
    CLAIM_MEANINGS,
    NO_PROOF,
    ONE_SAMPLE,
    SuiteResult,
    cards,
    claim_chip,
    signer_line,
    suite_results,
)

NO_FIRST_TOKEN = "Models are called without streaming, so there is no time to first token."

_COLUMNS = ("Run", "Suite", "Result", "Claim", "Model or basis", "Machine", "Signer", "Replay")


def stage_front_page(runs: Sequence[Published], staging: Staging) -> Place:
    rows = Table(
        _COLUMNS, [_row(suite_result) for run in reversed(runs) for suite_result in suite_results(run)]
    )
    return staging.page(
        FRONT,
        paragraph(
            "Every result here was recomputed from the raw records in a signed bundle, and leads to them. ",
            link(CHECK.path, "Check a bundle yourself"),
            ".",
        ),
        _latest(runs),
        heading("All runs", "runs"),
        rows.html(
            sort=True,
            filter_at="runs" if len(runs) > 1 else None,
            choose=("Suite", "Claim"),
            kind="stacked runs",
        ),
        aside(csv_link(staging, "runs.csv", rows)),
        heading("What the claims mean", "claims"),
        paragraph(
            "The verifier derives each claim from the records; nobody sets it. From weakest to strongest:"
        ),
        table(
            ("Claim", "Meaning"),
            ((Cell(claim, claim_chip(claim)), text) for claim, text in CLAIM_MEANINGS.items()),
        ),
        bullets((ONE_SAMPLE, NO_PROOF, NO_FIRST_TOKEN)),
        searched="All runs side by side, and what the claims mean",
    )


def _latest(runs: Sequence[Published]) -> Content:
    if len(runs) == 1:
        (run,) = runs
        return aside(link(run.place.path, run.place.title), f", {run.date}", _machines(run)), cards(run)
    # A suite that was only planned does not hide an earlier result.
    every = sorted(
        (one for run in runs for one in suite_results(run)), key=lambda one: bool(one.outcome.evidence)
    )
    latest = {one.published.suite(one.runner).title: one for one in every}
    # As in the run that has the most runners, which lists them in the order in which they run.
    widest = sorted(runs, key=lambda run: -len(run.run.runners))
    order = list(dict.fromkeys(runner for run in widest for runner in run.run.runners))
    ordered = sorted(latest.values(), key=lambda one: order.index(one.runner))
    shown = (one.card(muted(f"{one.published.place.title}, {day(one.published.created)}")) for one in ordered)
    return heading("The latest of each suite", "latest"), tag("div", shown, class_="bs-cards")


def _machines(run: Published) -> Content:
    names = dict.fromkeys(
        str(machine) for outcome in run.run.runners.values() for machine in machines_of(outcome)
    )
    return f", on {clip('; '.join(names), 300)}" if names else None


def _row(suite_result: SuiteResult) -> Row:
    run, outcome, score = suite_result.published, suite_result.outcome, suite_result.score
    suite, signers = run.suite(suite_result.runner), run.verification.signers
    headline = outcome.meaning.headline
    result = link(suite.path, tag("strong", score.text) if score else outcome.summary.status)
    return (
        Cell(f"{run.date} {run.name}", (link(run.place.path, run.name), _under(run.date)), run.created),
        suite.title,
        Cell(headline, (result, _under(clip(headline, 200))), score.value if score else -1),
        suite_result.claim,
        clip(outcome.meaning.behind, 200) or None,
        clip("; ".join(map(str, machines_of(outcome))), 200) or None,
        Cell(
            " ".join(signer.fingerprint for signer in signers),
            joined((signer_line(signer, short=True) for signer in signers), " "),
        ),
        suite_result.replayed,
    )


def _under(text: str) -> Content:
    return tag("span", muted(text), class_="bs-line")
