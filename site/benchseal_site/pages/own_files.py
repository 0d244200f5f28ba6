"""A bundle of the publisher's own files: what is in it and who signed it. No number in it is checked."""

from benchseal.format.text import counted
from benchseal_site.build.downloads import Download
from benchseal_site.build.published import FRONT
from benchseal_site.build.staging import Place, Staging
from benchseal_site.html.markup import facts, heading, notice
from benchseal_site.html.tables import Table, listing
from benchseal_site.pages.checkers import check_yourself
from benchseal_site.pages.section import FILE_COLUMNS, file_row
from benchseal_site.pages.trust import signer_line, standing_notice


def stage_own_files(given: Download, staging: Staging) -> Place:
    """Stage the page of a verified bundle that holds no run, with the bundle itself to download."""
    found = given.verification
    assert found.manifest_sha256 and found.files
    name = found.manifest_sha256[:12]
    folder, files = f"files/{name}", found.files
    rows = [file_row(path, files.size(path), files.sha256(path)) for path in sorted(files.names)]
    rows += (file_row(path, None, digest) for path, digest in sorted(files.withheld.items()))
    return staging.page(
        Place(f"Files {name}", f"{folder}/index.html"),
        standing_notice(found.standing(), f"{folder}/index.html"),
        notice(
            "warn",
            "No number in these files was checked.",
            "They are the publisher's own, and earn no claim. The signature shows that they are unchanged.",
        ),
        facts(("Signed by", map(signer_line, found.signers))),
        heading(counted(len(rows), "file"), "files"),
        listing(folder, "files", Table(FILE_COLUMNS, rows)),
        check_yourself(given, folder, staging),
        trail=(FRONT,),
        searched="The publisher's own files",
    )
