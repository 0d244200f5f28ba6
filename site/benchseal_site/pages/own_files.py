"""A bundle of the publisher's own files: what is in it and who signed it. No number in it is checked."""

from collections.abc import Iterator

from benchseal.format.files import Files
from benchseal.format.text import counted
from benchseal_site.build.downloads import Download
from benchseal_site.build.published import CHECK, FRONT
from benchseal_site.build.staging import Place, Staging
from benchseal_site.html.markup import aside, code, commands, facts, heading, link, notice, paragraph
from benchseal_site.html.tables import Cell, Row, Table, listing, size
from benchseal_site.pages.checkers import findings_shown, verify_command
from benchseal_site.pages.section import WITHHELD
from benchseal_site.pages.trust import signer_line, standing_notice


def _rows(files: Files) -> Iterator[Row]:
    for name in sorted(files.names):
        digest = files.sha256(name)
        yield name, Cell(files.size(name), size(files.size(name))), Cell(digest, code(digest))
    for name, digest in sorted(files.withheld.items()):
        yield Cell(name, (name, " ", WITHHELD)), None, Cell(digest, code(digest))


def stage_own_files(given: Download, staging: Staging) -> Place:
    """Stage the page of a verified bundle that holds no run, with the bundle itself to download."""
    found = given.verification
    assert found.manifest_sha256 and found.files
    name = found.manifest_sha256[:12]
    folder, archive = f"files/{name}", f"bundle-{name}.zip"
    packed = staging.room_for(f"{folder}/{archive}")
    given.write(packed)
    rows = Table(("File", "Size", "SHA-256"), list(_rows(found.files)))
    download = f"Download the bundle ({size(packed.stat().st_size)})"
    return staging.page(
        Place(f"Files {name}", f"{folder}/index.html"),
        standing_notice(found.standing(), f"{folder}/index.html"),
        notice(
            "warn",
            "No number in these files was checked.",
            "They are the publisher's own, and earn no claim. The signature shows that they are unchanged.",
        ),
        facts(
            ("Signed by", map(signer_line, found.signers)), ("Manifest SHA-256", code(found.manifest_sha256))
        ),
        heading(counted(len(rows.rows), "file"), "files"),
        listing(folder, "files", rows),
        heading("Check it yourself", "check"),
        paragraph(
            link(f"{folder}/{archive}", download, download=True, class_="md-button"),
            " ",
            link(CHECK.path, "Check it in your browser", class_="md-button"),
        ),
        commands(verify_command(found, archive)),
        aside("Confirm that fingerprint somewhere else: whoever can change this site can change it too."),
        [heading("Findings", "replays"), findings_shown(found, folder, staging)] if found.findings else None,
        trail=(FRONT,),
        searched="The publisher's own files",
    )
