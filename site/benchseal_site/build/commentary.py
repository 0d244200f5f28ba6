"""The publisher's own Markdown pages. The theme marks all that lies under `notes/` as commentary."""

import shutil
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.format.files import FolderFiles
from benchseal_site.build.staging import Staging
from benchseal_site.build.style import NOTES


def stage_commentary(folder: Path, staging: Staging) -> list[str]:
    """Copies the pages with their pictures, and returns the pages' paths for the navigation."""
    pages = []
    for name in sorted(FolderFiles(folder).names):
        if any(part.startswith(".") for part in name.split("/")):
            continue
        source, target = folder / name, staging.sources / NOTES / name
        if source.suffix.lower() in (".html", ".htm"):
            raise CannotProceed(
                f"{source} is HTML, which could not be marked as commentary.", "Write it as Markdown."
            )
        if source.suffix in (".md", ".markdown"):
            _check_text(source)
            pages.append(f"{NOTES}/{name}")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    return pages


def _check_text(path: Path) -> None:
    try:
        path.read_bytes().decode()
    except UnicodeDecodeError as error:
        raise CannotProceed(f"{path} is not UTF-8 (byte {error.start}).", "Save it as UTF-8.") from None
