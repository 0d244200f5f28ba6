"""Keep secrets and private names out of records, as they are written."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from benchseal.secrets.known import SHORTEST_SECRET, known_here

__all__ = ["SHORTEST_SECRET", "Redactor", "without_home"]


def _home_pattern() -> re.Pattern[str]:
    home = Path.home()
    if home == home.parent:
        return re.compile("(?!)")
    return re.compile(rf"{re.escape(str(home))}(?<![\w.)\]~-]{re.escape(str(home))})(?![\w-])")


def without_home(text: str) -> str:
    return _home_pattern().sub("~", text)


class Redactor:
    """Replaces each known secret by `[NAME]` or `[SECRET]`, and the home folder by `~`.

    A model cannot know these, so what it made up stays as it is, even if it has the shape of a key.
    A second pass changes nothing, so a reply that was graded after one is recorded as it was graded.
    """

    def __init__(self, also: Collection[str] = ()) -> None:
        known = known_here(also)
        long = (secret for secret in known if not secret.is_short)
        self._secrets = sorted(long, key=lambda secret: -len(secret.value))
        self._fields = {(secret.name, secret.value): secret.mark for secret in known}
        self._home = _home_pattern()

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret.value, secret.mark)
        # A lone surrogate, which a model or a file name can bring, has no place in UTF-8.
        return self._home.sub("~", text).encode(errors="replace").decode()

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
