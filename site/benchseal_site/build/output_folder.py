"""The folder that `-o` names. Nothing is ever deleted that benchseal did not write."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.format.files import FolderFiles
from benchseal.format.text import some
from benchseal_site.build.kept import signed_files

INVENTORY = ".benchseal-site"
"""Lists the files that benchseal wrote, one a line."""


def written_files(output: Path) -> list[str]:
    inventory = output / INVENTORY
    return inventory.read_bytes().decode(errors="replace").splitlines() if inventory.is_file() else []


def check_replaceable(output: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise `CannotProceed` unless `output` is new, empty, or holds only a site that benchseal wrote."""
    target = output.resolve()
    downloads = {target / file.name for file in signed_files(written_files(target))}
    for source in inputs:
        if target.is_relative_to(source.resolve()):
            raise CannotProceed(
                f"{output} is inside {source}, from which the site is built.", "Give -o a folder outside it."
            )
        if source.resolve().is_relative_to(target) and source.resolve() not in downloads:
            raise CannotProceed(
                f"{output} holds {source}, which would be deleted.", "Give -o another folder."
            )
    if Path.cwd().is_relative_to(target):
        raise CannotProceed(f"{output} holds the current folder.", "Give -o a new folder.")
    if not target.exists():
        return
    if not target.is_dir():
        raise CannotProceed(f"{output} is a file, not a folder.", "Give -o a new folder.")
    found = FolderFiles(target, skip=None)
    present = {*found.names, *found.irregular}
    if INVENTORY not in found.names:
        if any(target.iterdir()):
            raise CannotProceed(
                f"{output} is not empty, and is not a site that benchseal made.",
                "Give -o a new or empty folder.",
            )
        return
    written = {INVENTORY, *written_files(target)}
    if added := sorted(present - written):
        raise CannotProceed(
            f"{output} holds {some(added, 1)}, which benchseal did not write and would delete.",
            "Move what you added, or give -o a new folder.",
        )


@contextmanager
def replacing(output: Path, before: list[str]) -> Iterator[tuple[Path, Path]]:
    """Yields a scratch folder and the place for the new site, which replaces `output` if all goes well.

    `before` lists the files of the site from which the new one was made.
    """
    target = output.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as folder:
        scratch, built, old = (Path(folder, name) for name in ("staging", "built", "old"))
        yield scratch, built
        listing = "".join(f"{name}\n" for name in sorted(FolderFiles(built).names))
        (built / INVENTORY).write_bytes(listing.encode())
        check_replaceable(output)
        if written_files(output) != before:
            raise CannotProceed(f"Another build changed {output} in the meantime.", "Build the site again.")
        try:
            if target.exists():
                target.rename(old)
            built.rename(target)
        finally:
            if not target.exists() and old.exists():
                old.rename(target)
