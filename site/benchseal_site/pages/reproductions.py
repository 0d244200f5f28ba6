"""Who did a run's work again, with what verdict; and the command with which a reader can."""

from collections.abc import Iterator

from benchseal.analysis.blocks import TextTable
from benchseal.analysis.reproduction import Judgement, Verdict, judgements
from benchseal.analysis.reproduction_wording import judgement_blocks, reproduce_command, times_text
from benchseal.analysis.views import view_type
from benchseal_site.build.published import Published
from benchseal_site.build.staging import Place
from benchseal_site.html.markup import (
    Content,
    Tone,
    aside,
    chip,
    code,
    commands,
    folded,
    heading,
    link,
    paragraph,
)
from benchseal_site.html.tables import Cell, Row, table
from benchseal_site.pages.trust import signer_line

_TONES: dict[Verdict, Tone] = {
    "identical": "good",
    "reproduced": "good",
    "differs": "warn",
    "not judged": "plain",
}


def reproductions(run: Published) -> Content:
    """A run that is refuted or retracted reproduces nothing."""
    pages = {other.manifest_sha256: other.place for other in run.linked}
    reruns = [
        (other, judgements(run.verification, other.verification))
        for other in run.linked
        if run.manifest_sha256 in other.originals and other.verification.standing().counts
    ]
    can_be = any(view_type(outcome.protocol.name).is_reproducible() for outcome in run.run.runners.values())
    if not can_be:
        return None
    columns = ("Suite", "Verdict", "Run", "Signed by", "Machine", "Start to finish")
    rows = [row for other, verdicts in reruns for row in _rows(run, other, verdicts)]
    return (
        heading("Reproductions", "reproductions"),
        [
            paragraph("This run does again the work of ", _named(manifest, pages.get(manifest)), ".")
            for manifest in sorted(run.originals)
        ],
        table(columns, rows, kind="stacked") if rows else paragraph("No run on this site reproduces it."),
        [
            folded(f"{run.suite(runner).title} in {other.label}: {judgement.verdict}", _details(judgement))
            for other, verdicts in reruns
            for runner, judgement in verdicts.items()
        ],
        aside("Each verdict follows from the two bundles. Machines and times are only declared.")
        if rows
        else None,
        paragraph("To do the work again on your machine, and compare:"),
        commands(reproduce_command(f"bundle-{run.name}.zip", run.verification)),
    )


def _named(manifest: str, page: Place | None) -> Content:
    return link(page.path, page.title) if page else ("the bundle with the manifest ", code(manifest))


def _rows(run: Published, other: Published, verdicts: dict[str, Judgement]) -> Iterator[Row]:
    publishers = {signer.fingerprint for signer in run.verification.signers}
    signers = other.verification.signers
    is_own = any(signer.fingerprint in publishers for signer in signers)
    who = (
        [signer_line(signer) for signer in signers],
        chip("the publisher", "declared") if is_own else None,
    )
    for runner, judgement in verdicts.items():
        yield (
            run.suite(runner).title,
            Cell(judgement.verdict, chip(judgement.verdict, _TONES[judgement.verdict])),
            Cell(other.label, link(other.place.path, other.label)),
            Cell(signers[0].fingerprint, who),
            judgement.machines[1] if judgement.machines else None,
            times_text(judgement) or None,
        )


def _details(judgement: Judgement) -> Iterator[Content]:
    for block in judgement_blocks(judgement):
        yield (
            table(block.header, map(tuple, block.rows))
            if isinstance(block, TextTable)
            else paragraph(str(block))
        )
