"""Keep secrets and private names out of records, as they are written."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchseal.format.records import sha256
from benchseal.secrets.known import known_here

_hidden_folders: set[str] = set()


def hide_folders(folders: Iterable[str]) -> None:
    """Keep these folders, like the home folder, out of all that this process records from now on."""
    _hidden_folders.update(folders)


def folder_mark(folder: str) -> str:
    """Give what stands for a folder. It still tells `/runs/a/final` from `/runs/b/final`."""
    return f"[folder-{sha256(folder.encode(errors='replace'))[:4]}]"


def folder_pattern(folders: Iterable[str]) -> re.Pattern[str]:
    """Match each of these absolute paths where a path starts with it, the longest first."""
    # The look behind comes second, since a pattern that starts with fixed text is searched for much faster.
    choices = (
        rf"{folder}(?<![\w.)\]~-]{folder})(?![\w-])"
        for folder in map(re.escape, sorted(folders, key=len, reverse=True))
    )
    return re.compile("|".join(choices) or "(?!)")


def _home_pattern() -> re.Pattern[str]:
    home = Path.home()
    return folder_pattern([] if home == home.parent else [str(home)])


def without_home(text: str) -> str:
    return _home_pattern().sub("~", text)


class Redactor:
    """Replaces each known secret by `[NAME]` or `[SECRET]`, the home folder by `~`, and hidden folders.

    A model cannot know these, so what it made up stays as it is, even if it has the shape of a key.
    A second pass changes nothing, so a reply that was graded after one is recorded as it was graded.
    """

    def __init__(self) -> None:
        known = known_here()
        long = (secret for secret in known if not secret.is_short)
        self._secrets = sorted(long, key=lambda secret: -len(secret.value))
        self._fields = {(secret.name, secret.value): secret.mark for secret in known}
        self._home = _home_pattern()
        self._folders = folder_pattern(_hidden_folders) if _hidden_folders else None

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret.value, secret.mark)
        text = self._home.sub("~", text)
        if self._folders:
            text = self._folders.sub(lambda match: folder_mark(match[0]), text)
        # A lone surrogate, which a model or a file name can bring, has no place in UTF-8.
        return text.encode(errors="replace").decode()

    def value(self, value: Any) -> Any:
        """Redact every string in nested dicts, lists and tuples."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.value(key): self._field(key, item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return value

    def _field(self, key: object, item: Any) -> Any:
        """A short secret is known only under its own name."""
        if isinstance(key, str) and isinstance(item, str) and (key, item) in self._fields:
            return self._fields[key, item]
        return self.value(item)
