"""The diff of each changed layer file. A run holds only hashes, so its text comes from the cache or git."""

import difflib
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from msgspec import structs

from benchseal.analysis.factors import LayerFile
from benchseal.analysis.two_runs import Comparison
from benchseal.format.records import sha256
from benchseal.locations import layer_file
from benchseal.sealing.redaction import Redactor

SEARCHED_VERSIONS = 50


def _git(*arguments: str) -> bytes | None:
    with suppress(OSError, ValueError):  # No git, or a name that no command line can hold.
        done = subprocess.run(["git", "--literal-pathspecs", *arguments], capture_output=True)
        return done.stdout if done.returncode == 0 else None
    return None


def _versions(name: str, commits: Sequence[str]) -> Iterator[bytes | None]:
    """Give a file as the current repository has it: in the runs' commits, on disk, and in its history."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        return
    for commit in commits:
        # Its name starts where the run was started: here, or at the top.
        yield _git("cat-file", "--filters", f"{commit}:./{name}")
        yield _git("cat-file", "--filters", f"{commit}:{name}")
    if _git("ls-files", "--", name) and Path(name).is_file():
        yield Path(name).read_bytes()
    log = _git("log", "--all", f"--max-count={SEARCHED_VERSIONS}", "--format=%H", "--", name)
    for commit in (log or b"").decode().split():
        yield _git("cat-file", "--filters", f"{commit}:./{name}")


def _lines(name: str, wanted: str | None, commits: Sequence[str]) -> list[str] | None:
    """Find the version with this hash. No other content is ever shown."""
    if wanted is None:
        return []
    cached = layer_file(wanted)
    for content in [cached.read_bytes()] if cached.is_file() else _versions(name, commits):
        if content is not None and sha256(content) == wanted:
            return content.decode("utf-8-sig", errors="replace").splitlines()
    return None


def _with_diff(file: LayerFile, commits: Sequence[str]) -> LayerFile:
    before, after = _lines(file.file, file.before, commits), _lines(file.file, file.after, commits)
    if before is None or after is None:
        return file
    lines = difflib.unified_diff(before, after, f"before/{file.file}", f"after/{file.file}", lineterm="")
    return structs.replace(
        file, diff=Redactor().text("\n".join(lines)) or "(only its line ends or encoding differ)"
    )


def with_layer_diffs(comparison: Comparison) -> Comparison:
    """Add the diff of each changed harness file, or a warning where this machine has no copy of it."""
    repositories = (side[0].source.repository for side in (comparison.before, comparison.after))
    recorded = (repository.commit for repository in repositories if repository)
    commits = [commit for commit in recorded if re.fullmatch("[0-9a-f]{40,64}", commit)]
    files = tuple(_with_diff(file, commits) for file in comparison.layer_files)
    absent = (
        f"No diff of {file.file}: neither the cache nor git here has both versions."
        for file in files
        if not file.diff
    )
    return replace(comparison, layer_files=files, warnings=(*comparison.warnings, *absent))
