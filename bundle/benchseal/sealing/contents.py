"""Which of a folder's files are sealed. A project's tools keep their own, and those stay out."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.files import FolderFiles
from benchseal.format.limits import FatalProblem, check_unpacked
from benchseal.format.run_folder import WORK

_VERSION_CONTROL, _ENVIRONMENT, _CACHE = "version control", "an environment", "a cache"
_BY_NAME = {
    **dict.fromkeys((".git", ".hg", ".svn", ".jj"), _VERSION_CONTROL),
    **dict.fromkeys((".venv", ".tox", ".nox", ".pixi", ".direnv", "node_modules"), _ENVIRONMENT),
    **dict.fromkeys(
        ("__pycache__", ".cache", ".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache"), _CACHE
    ),
}
_BY_CONTENT = {"pyvenv.cfg": _ENVIRONMENT, "conda-meta": _ENVIRONMENT, "CACHEDIR.TAG": _CACHE}

_SECRET_STORE = re.compile(
    r"(?:^|/)(?:[^/]*\.env|\.env\.(?!example$|sample$|template$|dist$)[^/]+|\.envrc"
    r"|[._]netrc|\.npmrc|\.pypirc|\.pgpass|\.htpasswd|\.git-credentials|\.s3cfg|rclone\.conf"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)|[^/]*\.(?:p12|pfx|jks|kdbx)"
    r"|credentials|\.?(?:credentials|secrets?)\.(?:json|toml|ya?ml|ini)"
    r"|kaggle\.json|client_secret[^/]*\.json|service[_-]account[^/]*\.json"
    r"|\.docker/config\.json|\.kube/config|huggingface/(?:token|stored_tokens))\Z",
    re.IGNORECASE,
)


def is_secret_store(name: str) -> bool:
    """Say whether a file is named like one in which a tool keeps keys or passwords."""
    return bool(_SECRET_STORE.search(name))


def why_left_out(path: Path) -> str | None:
    """Say what a tool's own folder is: version control, an environment or a cache. None for any other."""
    if path.name in _BY_NAME:
        return _BY_NAME[path.name]
    return next((why for name, why in _BY_CONTENT.items() if (path / name).exists()), None)


def matches(name: str, glob: str) -> bool:
    """A glob names a file or a folder, at any depth; `*` also matches slashes."""
    pattern = glob.removeprefix("./").strip("/").replace("**/", "*")
    return fnmatchcase(f"/{name}/", f"*/{pattern}/*")


def require_match(option: str, glob: str, names: Collection[str]) -> None:
    """Passing over a mistyped glob would publish just what it was meant to keep back."""
    if not any(matches(name, glob) for name in names):
        raise CannotProceed(
            f"{option} {glob} matches no file.", "Paths start inside the folder that is sealed."
        )


@dataclass(frozen=True)
class Contents:
    files: FolderFiles
    left_out: dict[str, str]
    """Why, for each file or folder. Nothing in them was read."""


def list_contents(
    source: Path, *, is_run: bool, exclude: Collection[str], withhold: Collection[str]
) -> Contents:
    left_out = {}

    def leaves_out(name: str, is_file: bool) -> bool:
        why = None
        if exclude and any(matches(name, glob) for glob in exclude):
            why = "excluded"
        # Below the top of a run folder, every name is benchseal's own. A worktree's `.git` is a file.
        elif not (is_run and "/" in name) and (not is_file or name.rpartition("/")[2] == ".git"):
            why = why_left_out(source / name)
        if why:
            left_out[name] = why
        return why is not None

    try:
        files = FolderFiles(source, skip=WORK if is_run else None, leaves_out=leaves_out)
        check_unpacked(sum(files.names.values()))
    except FatalProblem as refusal:
        raise BadEvidence(f"Nothing was sealed. {source} {refusal.cause}.") from None
    for glob in exclude:
        require_match("--exclude", glob, left_out)
    # A link has no content whose hash could be signed.
    links = [name for name in files.irregular if any(matches(name, glob) for glob in withhold)]
    files.irregular = [name for name in files.irregular if name not in links]
    return Contents(files, dict(sorted((left_out | dict.fromkeys(links, "a withheld link")).items())))
