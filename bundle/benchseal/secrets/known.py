"""The secrets that are known by their value: those in the environment, and those in settings and commands."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

MARK = "[SECRET]"
COMMAND_FIELDS = ("command", "check", "before", "after")
SHORTEST_SECRET = 12
"""Ordinary text may hold a shorter value, such as `none` or `sk-local`, so it counts only after its name."""

_VARIABLE = re.compile(r"(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)(?:_|$)")
_NAMES_A_PLACE = re.compile(r"_(?:FILE|PATH|DIR|URL|ENV|ID)$")
_FIELD = re.compile(
    r"(?:^|[_.-])(?:(?:api|access|auth|master|secret|private|subscription)[_-]?key"
    r"|secret|passw(?:or)?d|passphrase|credentials?|authorization"
    r"|(?:auth|access|api|hf|hub|huggingface|bearer|session|github|gh|refresh)[_-]?token)$"
    r"|^-*token$|^-hft$|(?-i:^[A-Z0-9_]+_(?:KEY|TOKEN)$)",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"|true|false|none|null|empty|dummy|fake|test|unused|n/?a|not[-_ ]?needed"
    r"|[x*.]+|\W?redacted\W?|<.*>|(?-i:\$\{?[A-Z_]\w*\}?|\[[A-Z0-9_]+\])|\$\{.*\}|\{\w+\}",
    re.IGNORECASE,
)
_EXPANSIONS = ("$", "`")
_SCHEME = re.compile(r"^(?:Bearer|Basic|Token) ", re.IGNORECASE)
_VALUE = r"""(?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'|(?P<bare>(?:(?:Bearer|Basic) )?[^,;&\s"'{}]+))"""
_NAMED_VALUES = tuple(
    # Looking ahead lets one match lie inside another, as in `--env "TOKEN=..."`.
    re.compile(rf"(?<![\w.-])(?P<name>{name})(?={separator}{_VALUE})")
    for name, separator in (
        (r"[\w.-]{1,60}", r"""(?:["']?=|["']: ?)"""),
        (r"-[\w-]{1,60}", r" +(?!-)"),
        (r"(?i:[\w-]{0,40}(?:authorization|api-key|-token))", ": ?"),
    )
)
_LOGINS = (
    ("the password in a URL", re.compile(r"""(://[^\s/:@"]{0,200}):([^\s/"]{1,200})@""")),
    ("the token in a URL", re.compile(r"""(://)([^\s/:@"]{20,200})@""")),
    ("the key in a URL", re.compile(r"""([?&](?:key|sig|signature))=([^\s&"']{12,})""")),
    ("a password", re.compile(r"""(?:\s-u|--user)[ =]["']?([\w.@-]+):(?!\d+\b)([^\s"']+)""")),
    ("a password", re.compile(r"""(sshpass -p) ?["']?([^\s"']+)""")),
)


@dataclass(frozen=True)
class Known:
    value: str
    kind: str
    """What it is, in words that do not give it away."""
    name: str = ""
    """The text that stands before it: its field, flag or variable."""
    mark: str = MARK

    @property
    def is_short(self) -> bool:
        return len(self.value) < SHORTEST_SECRET


def secrets_in(environment: Mapping[str, str], also: Collection[str] = ()) -> dict[str, str]:
    """Give the secret values by variable name. `also` names variables that are secret whatever their name.

    A value that is part of such a name, as in `OPENAI_API_KEY=OPENAI_API_KEY`, is a placeholder. Redaction
    itself would write it.
    """
    values = {
        name: value.strip()
        for name, value in environment.items()
        if len(value.strip()) >= SHORTEST_SECRET
        and (name in also or (_VARIABLE.search(name.upper()) and not _NAMES_A_PLACE.search(name.upper())))
    }
    marks = [f"[{name}]" for name in values]
    return {name: value for name, value in values.items() if not any(value in mark for mark in marks)}


def in_environment(also: Collection[str] = ()) -> list[Known]:
    return [
        Known(value, f"the value of the environment variable {name}", name, f"[{name}]")
        for name, value in secrets_in(os.environ, also).items()
    ]


def strings(value: object, path: str = "", key: str = "") -> Iterator[tuple[str, str, str]]:
    """Yield each text in a JSON value, after its path and the key that it stands under."""
    if isinstance(value, str):
        yield path, key, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from strings(inner, f"{path}.{name}" if path else str(name), str(name))
    elif isinstance(value, list | tuple):
        for index, inner in enumerate(value):
            yield from strings(inner, f"{path}[{index}]", key)


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def _named(name: str, value: str) -> Iterator[Known]:
    value = _SCHEME.sub("", value)
    is_count = value.isdigit() and len(value) < SHORTEST_SECRET and name.upper().endswith("_TOKEN")
    if _FIELD.search(name) and not is_placeholder(value) and not is_count:
        yield Known(value, f"the value of {name}", name)


def _in_logins(text: str) -> Iterator[Known]:
    for kind, pattern in _LOGINS:
        for before, value in pattern.findall(text):
            if not is_placeholder(value) and not value.startswith(_EXPANSIONS):
                yield Known(value, kind, before)


def in_command(text: str) -> Iterator[Known]:
    """Yield what a command or a list of arguments passes as a key, token or password."""
    for pattern in _NAMED_VALUES:
        for match in pattern.finditer(text):
            value = match["double"] or match["single"] or match["bare"] or ""
            if match["single"] or not _SCHEME.sub("", value).startswith(_EXPANSIONS):
                yield from _named(match["name"], value)
    yield from _in_logins(text)


def in_settings(settings: object) -> Iterator[Known]:
    """Yield the secrets in a JSON value, where any field that is named like a secret is one."""
    for _, key, text in strings(settings):
        yield from _named(key, text)
        # Prompts and Python source are settings too, and `token=token` in them is no secret.
        yield from _in_logins(text) if "\n" in text else in_command(text)


def commands_in(record: object) -> Iterator[str]:
    """Yield the commands in a JSON value, such as a plan. One may be a list of words."""
    if isinstance(record, list | tuple):
        for inner in record:
            yield from commands_in(inner)
    elif isinstance(record, dict):
        for key, inner in record.items():
            texts = [inner] if isinstance(inner, str) else inner
            is_text = isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)
            if key in COMMAND_FIELDS and is_text:
                yield " ".join(texts)
            else:
                yield from commands_in(inner)


def in_record(record: object) -> Iterator[Known]:
    """Yield the secrets in a plan or a note: in its commands, and in the user's own request fields."""
    for command in commands_in(record):
        yield from in_command(command)
    for path, key, text in strings(record):
        if "extra_body." in path:
            yield from in_settings({key: text})


_remembered: dict[Known, None] = {}


def remember(secrets: Iterable[Known]) -> None:
    """Keep these out of all that this process records or prints from now on."""
    _remembered.update(dict.fromkeys(secrets))


def remembered() -> list[Known]:
    return list(_remembered)


def known_here() -> list[Known]:
    return [*in_environment(), *_remembered]
