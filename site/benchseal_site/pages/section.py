"""One runner's part of the site, and the ways from its pages to its raw records."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from markupsafe import Markup

from benchseal.format.evidence import Evidence
from benchseal.format.run_folder import Entry, slug
from benchseal.verifier.standing import Dispute
from benchseal.wording.standing import objection
from benchseal_site.build.raw_files import RawFiles
from benchseal_site.build.staging import Place, Staging
from benchseal_site.html.charts import Chart, figure
from benchseal_site.html.excerpts import excerpt
from benchseal_site.html.markup import (
    Content,
    aside,
    chip,
    code,
    heading,
    html,
    joined,
    link,
    muted,
    notice,
    paragraph,
    under,
)
from benchseal_site.html.tables import Cell, Row, Table, duration, listing, size, state, table

EvidenceT = TypeVar("EvidenceT", bound=Evidence[Any, Any, Any], covariant=True)

NOT_RUN = state("not run", "absent")
WITHHELD = chip("withheld", "absent")
DECLARED = chip("declared", "declared")
FILE_COLUMNS = ("File", "Size", "SHA-256")

_BUNDLE_ONLY = (".safetensors",)
"""Checkpoints would double the size of the site, and a browser has no use for them."""
LARGEST_LINKED = 2**20
"""A larger file that no page shows stays in the bundle, so that the site does not hold it twice."""
LARGEST_COPIED = 64 * 2**20
"""A larger attachment is not even shown, so that building a site never holds it in memory."""


def moment(instant: int) -> str:
    if not instant:
        return "undated"
    return f"{datetime.fromtimestamp(instant / 1000, UTC):%Y-%m-%d %H:%M} UTC"


def hashes(named: Mapping[str, str]) -> Markup:
    return table(
        ("Name", "SHA-256"), ((name, Cell("", code(digest))) for name, digest in named.items()), kind="tall"
    )


def file_row(name: str, length: int | None, sha256: str, shown: Content = None) -> Row:
    """Make a row for `FILE_COLUMNS`. A file without a length is withheld."""
    if length is None:
        return Cell(name, (name, " ", WITHHELD)), None, Cell(sha256, code(sha256))
    return Cell(name, shown or name), Cell(length, size(length)), Cell(sha256, code(sha256))


def rows_where(anchor: str, **filters: str) -> str:
    """Link to a table on the same page, with its filters set. An underscore in a name is a space."""
    query = urlencode({f"{anchor}.{name.replace('_', ' ')}": value for name, value in filters.items()})
    return f"?{query}#{anchor}"


def _dispute_notice(dispute: Dispute) -> Content:
    text = f"{objection(dispute)}, says {dispute.signer.fingerprint}."
    if dispute.signer.trusted:
        return notice("bad", "Refuted:", text)
    return notice("warn", "Disputed by an unknown key:", text)


@dataclass(frozen=True)
class SuiteSection(Generic[EvidenceT]):
    evidence: EvidenceT
    staging: Staging
    raw: RawFiles
    trail: tuple[Place, ...]
    """From the front page to the runner's page."""
    context: Markup
    """The claim and what it rests on, for a reader who lands on a unit's page."""
    disputes: Sequence[Dispute]
    """Of this runner, whatever the key that signed them."""

    @property
    def folder(self) -> str:
        return self.trail[-1].path.rpartition("/")[0]

    def address(self, name: str) -> str:
        """Of one of the runner's own files."""
        return self.raw.address(f"{self.evidence.runner}/{name}")

    def record_address(self, entry: Entry[Any]) -> str:
        return self.raw.address(self.evidence.record_path(entry))

    def record(self, entry: Entry[Any]) -> Cell:
        return Cell(self.evidence.record_path(entry), link(self.record_address(entry), "record"))

    def unit_address(self, unit: str) -> str:
        return f"{self.folder}/{slug(unit)}.html"

    def unit(self, unit: str) -> Cell:
        return Cell(unit, link(self.unit_address(unit), unit))

    def units(self, units: Iterable[str]) -> Markup:
        return joined(self.unit(unit).shown for unit in units)

    def unfinished(self) -> list[str]:
        return [unit for unit in self.evidence.plan.units if unit not in self.evidence.units]

    def unit_page(
        self,
        entry: Entry[Any],
        verdicts: Content,
        *body: Content,
        searched: str = "",
        title: str = "",
        repeats: Collection[str] = (),
    ) -> None:
        """Stage a unit's page. `repeats` names the attachments that only repeat what it shows."""
        # The list of files depends on what the body shows.
        shown = html(*body)
        files = [
            file_row(name, file.size, file.sha256, self.file(entry, name, is_repeat=name in repeats))
            for name, file in entry.attachments.items()
        ]
        self.staging.page(
            Place(title or entry.id, self.unit_address(entry.id)),
            paragraph(verdicts, " ", link(self.record_address(entry), "Raw record")),
            aside(
                f"Started {moment(entry.started)}, took {duration(entry.duration_ms)}. Its suite: ",
                self.context,
            ),
            [_dispute_notice(dispute) for dispute in self.disputes if dispute.unit == entry.id],
            shown,
            [heading("Files", "files"), table(FILE_COLUMNS, files)] if files else None,
            trail=self.trail,
            searched=searched,
        )

    def is_withheld(self, entry: Entry[Any], name: str) -> bool:
        return self.evidence.attachment_path(entry, name) in self.evidence.files.withheld

    def is_bundle_only(self, entry: Entry[Any], name: str) -> bool:
        return name.endswith(_BUNDLE_ONLY) or entry.attachments[name].size > LARGEST_COPIED

    def attachment_address(self, entry: Entry[Any], name: str) -> str:
        return self.raw.address(self.evidence.attachment_path(entry, name))

    def fetch(self, entry: Entry[Any], name: str) -> tuple[bytes, str] | None:
        """An attachment's bytes and address, or None if there is none or it is withheld."""
        if name not in entry.attachments or self.is_withheld(entry, name):
            return None
        return self.raw.fetch(self.evidence.attachment_path(entry, name))

    def attachment(
        self, entry: Entry[Any], name: str, show: Callable[[str, str], Content] = excerpt
    ) -> Content:
        """An attachment as `show` renders its text and address; or why it is not there."""
        if name not in entry.attachments:
            return None
        if not (found := self.fetch(entry, name)):
            return notice(
                "absent", "Withheld.", "The publisher left out ", code(name), "; its hash is signed."
            )
        data, address = found
        return show(data.decode(errors="replace"), address)

    def file(self, entry: Entry[Any], name: str, *, is_repeat: bool = False) -> Content:
        if self.is_withheld(entry, name):
            return name, " ", WITHHELD
        if not entry.attachments[name].size:
            return name
        path = self.evidence.attachment_path(entry, name)
        if path in self.raw.shown:
            return name, muted(" (shown above)")
        if is_repeat:
            return name, muted(" (in the bundle)")
        if self.is_bundle_only(entry, name):
            return name, under(self.raw.in_bundle(path))
        return self.raw_link(path, name)

    def raw_link(self, path: str, name: str) -> Content:
        """Link to a file that no page shows, or say that it is in the bundle if it is large."""
        if self.evidence.files.size(path) > LARGEST_LINKED:
            return name, under(self.raw.in_bundle(path))
        return link(self.raw.address(path), name)

    def chart(self, name: str, chart: Chart) -> Markup:
        return figure(f"{self.folder}/{name}.csv", chart)

    def listing(
        self,
        title: str,
        name: str,
        columns: tuple[str, ...],
        rows: Iterable[Row],
        choose: Collection[str] = (),
    ) -> Markup:
        """A row that is shorter than the rest, as that of a unit which was not run, is filled with dashes."""
        filled = [(*row, *[None] * (len(columns) - len(row))) for row in rows]
        return html(heading(title, name), listing(self.folder, name, Table(columns, filled), choose))
