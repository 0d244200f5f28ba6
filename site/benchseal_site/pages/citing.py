"""Texts for a paper: a run's citation, plain and as BibTeX, and a table in LaTeX."""

from datetime import UTC, datetime

from benchseal.analysis.blocks import TextTable
from benchseal.format.text import day
from benchseal.wording.standing import label
from benchseal_site.build.published import Published
from benchseal_site.build.staging import Staging
from benchseal_site.html.markup import Content, clip, commands, visible
from benchseal_site.pages.shown import Shown, shown_runners, signer_names, signers_of

MOST_RESULTS = 5

_NAMED = {
    "\\": "backslash",
    "~": "asciitilde",
    "^": "asciicircum",
    "<": "less",
    ">": "greater",
    "|": "bar",
    "{": "braceleft",
    "}": "braceright",
}
_LATEX = {sign: rf"\text{name}{{}}" for sign, name in _NAMED.items()}
_LATEX |= {sign: f"\\{sign}" for sign in "&%$#_"}
# At the start of a row, these would be taken for arguments of the line break before it.
_LATEX |= {sign: f"{{{sign}}}" for sign in "[]*"}


def latex(text: str) -> str:
    """Escape text, so that it is one line that LaTeX and BibTeX print as it is."""
    return " ".join(visible(text).split()).translate(str.maketrans(_LATEX))


def latex_table(table: TextTable) -> str:
    head, *rows = (" & ".join(map(latex, cells)) + r" \\" for cells in (table.header, *table.rows))
    begin = rf"\begin{{tabular}}{{{'l' * len(table.header)}}}"
    return "\n".join((begin, r"\hline", head, r"\hline", *rows, r"\hline", r"\end{tabular}", ""))


def _result(shown: Shown) -> str:
    subject = f"{clip(shown.result.model, 120)} on " if shown.result.model else ""
    return f"{subject}{shown.title}: {shown.headline} ({shown.result.claim}, {label(shown.standing)})"


def citation(run: Published, staging: Staging) -> Content:
    """Cite a run's results, each with its claim and standing. A check of the machine is left out."""
    every = shown_runners(run)
    results = [shown for shown in every if shown.result.tasks and not shown.result.is_check] or every
    title = "; ".join(map(_result, results[:MOST_RESULTS]))
    name = run.run.manifest and run.run.manifest.name
    title = f"{name}: {title}" if name else title
    signers = signers_of(run)
    authors = signer_names(run)
    fingerprints = ", ".join(signer.fingerprint for signer in signers)
    note = f"benchseal bundle, manifest SHA-256 {run.manifest_sha256}, signed by {fingerprints}"
    address = staging.address + run.place.path
    fields = {
        "author": " and ".join(f"{{{latex(author)}}}" for author in authors),
        "title": f"{{{latex(title)}}}",
    }
    if run.created:
        fields |= {
            "year": str(datetime.fromtimestamp(run.created / 1000, UTC).year),
            "date": day(run.created),
        }
    fields |= {"note": latex(note), "url": address}
    return (
        commands(f"{', '.join(authors)} ({day(run.created)}). {title}. {note}. {address}"),
        commands(
            f"@misc{{benchseal-{run.name},",
            *(f"  {key} = {{{value}}}," for key, value in fields.items()),
            "}",
        ),
    )
