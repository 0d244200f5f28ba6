"""From the setting `polyglot.corpus` to a folder on this machine."""

import os
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.format.records import digest
from benchseal.locations import cache_folder
from benchseal.protocols.shared.corpus import PINNED_COMMIT, PINNED_REPOSITORY
from benchseal_runners.api import Download
from benchseal_runners.host.cache import fill_once
from benchseal_runners.host.downloads import in_data_folder

PINNED = "aider-polyglot"
SAMPLES = "samples"
SAMPLES_FOLDER = Path(__file__).with_name("samples")

_GIT_URL = re.compile(r"(https?|ssh|git|file)://.+|\w[\w.-]*@[\w.-]+:.+")
_FETCH_SECONDS = 900


def _remote(source: str) -> tuple[str, str]:
    url, _, revision = (f"{PINNED_REPOSITORY}#{PINNED_COMMIT}" if source == PINNED else source).partition("#")
    return url, revision or "HEAD"


def _checkout(source: str) -> Path:
    return cache_folder() / "corpora" / digest(_remote(source))[:12]


def local_folder(source: str) -> Path | None:
    """Give a corpus's folder on this machine; None if it has not been fetched yet."""
    if source == SAMPLES:
        return SAMPLES_FOLDER
    if source == PINNED:
        names = ("polyglot-benchmark", f"polyglot-benchmark-{PINNED_COMMIT}")
        if copy := next((path for name in names for path in in_data_folder(name) if path.is_dir()), None):
            return copy
    elif not _GIT_URL.fullmatch(source):
        if not os.path.isdir(folder := os.path.expanduser(source)):  # noqa: PTH111, PTH112 (these never raise)
            raise CannotProceed(
                f"polyglot.corpus is {source!r}, which is neither a folder nor a git URL.",
                f"Name one of those, or {PINNED!r}, or {SAMPLES!r}.",
            )
        return Path(folder).resolve()
    return _checkout(source) if _checkout(source).exists() else None


def corpus_downloads(source: str) -> list[Download]:
    what = "the Aider Polyglot corpus" if source == PINNED else "your corpus (its size is a guess)"
    return [] if local_folder(source) else [Download(what, 3, 40)]


def fetch(source: str) -> Path:
    """Give a corpus's folder, and fetch it if needed.

    A URL is fetched once, so that a branch which moves changes no run that is resumed.
    """
    if folder := local_folder(source):
        return folder
    return fill_once(_checkout(source), partial(_clone, *_remote(source)))


def _clone(url: str, revision: str, folder: Path) -> None:
    shown = re.sub(r"(?<=://)[^/]*@", "", url)
    say(f"Fetching {shown}")
    folder.mkdir()
    try:
        _git(folder, "init", "--template=")
        _git(folder, "fetch", "--depth=1", "--", url, revision)
        _git(folder, "-c", "core.autocrlf=false", "-c", "core.eol=lf", "checkout", "FETCH_HEAD")
    except (OSError, subprocess.SubprocessError) as error:
        said = getattr(error, "stderr", None) or str(error)
        raise CannotProceed(
            f"git could not fetch {revision} of {shown}: {str(said).replace(url, shown).strip()}",
            "Try again, or get the corpus in another way and name its folder in polyglot.corpus.",
        ) from None
    shutil.rmtree(folder / ".git")


def _git(folder: Path, *arguments: str) -> None:
    # A git hook that calls benchseal sets these two, which would turn the commands on the user's repository.
    kept = {name: value for name, value in os.environ.items() if name != "GIT_INDEX_FILE"}
    variables = {**kept, "GIT_DIR": str(folder / ".git"), "GIT_WORK_TREE": str(folder)}
    subprocess.run(
        ["git", *arguments],
        cwd=folder,
        env={**variables, "GIT_TERMINAL_PROMPT": "0"},
        check=True,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=_FETCH_SECONDS,
    )
