"""What must not be published: the values of secret-looking environment variables, and home paths."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

SHORTEST_SECRET = 12
"""A shorter value, such as `none` or `sk-local`, is a placeholder that ordinary text may hold."""

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)(?:_|$)"
)
_NAMES_A_PLACE = re.compile(r"_(?:FILE|PATH|DIR|URL|ENV|ID)$")


def secrets_in(environment: Mapping[str, str], also: Collection[str] = ()) -> dict[str, str]:
    """The secret values by variable name. `also` names variables that are secret whatever they are called.

    A value that is part of such a name, as in `OPENAI_API_KEY=OPENAI_API_KEY`, is a placeholder. Redaction
    itself would write it.
    """
    found = {
        name: value.strip()
        for name, value in environment.items()
        if len(value.strip()) >= SHORTEST_SECRET
        and (name in also or (_SECRET_NAME.search(name.upper()) and not _NAMES_A_PLACE.search(name.upper())))
    }
    return {name: value for name, value in found.items() if not any(value in f"[{one}]" for one in found)}


class Redactor:
    """Replaces each secret by `[NAME]` and the home folder by `~`.

    A second pass changes nothing, so a reply that was graded after one is recorded as it was graded.
    """

    def __init__(self, also: Collection[str] = ()) -> None:
        found = secrets_in(os.environ, also)
        self._secrets = sorted(found.items(), key=lambda item: -len(item[1]))
        home = Path.home()
        pattern = rf"{re.escape(str(home))}(?<![\w.)\]~-]{re.escape(str(home))})(?![\w-])"
        self._home = re.compile(pattern if home != home.parent else "(?!)")

    def text(self, text: str) -> str:
        for name, value in self._secrets:
            text = text.replace(value, f"[{name}]")
        # A lone surrogate, which a model or a file name can bring, has no place in UTF-8.
        return self._home.sub("~", text).encode(errors="replace").decode()

    def value(self, value: Any) -> Any:
        """Redact every string in nested dicts, lists and tuples."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.value(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return value
