"""What the user's own settings, commands and code give away: keys, hosts, user names and folders."""

import getpass
import platform
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from benchseal.sealing.redaction import Redactor, folder_mark, folder_pattern, hide_folders, without_home
from benchseal.secrets import known
from benchseal.secrets.scanner import Scanner
from benchseal_runners.host.public_names import is_public_service
from benchseal_runners.settings import Settings

_PATH = re.compile(r"(?<![\w.:/)\]}~*-])(?:/[\w.@+-]+){3,}")
_SYSTEM_FOLDERS = ("bin", "dev", "etc", "lib", "proc", "sbin", "sys", "usr")
_HOST = r"[A-Za-z0-9][\w-]*(?:\.[\w-]+)*"
_LOGIN = rf"[A-Za-z_][\w.-]*@({_HOST})"
_REMOTE_PROGRAM = r"\b(?:ssh|scp|sftp|rsync|mosh|autossh)\b"
_HOSTS = tuple(
    map(
        re.compile,
        (
            rf"://(?:[^\s/]*@)?({_HOST})",
            rf"--host[ =]({_HOST})",
            rf"\bssh(?: +-[bcDEFiJLlmoOpRW] *\S+| +-\w+)* +({_HOST})(?![\w.@-])",
            r"(?<![\w.=-])((?:10|100|172|192)(?:\.\d{1,3}){3})(?![\w.])",
        ),
    )
)
_EVERYONES = (
    *("localhost", "127.0.0.1", "0.0.0.0", "debian", "fedora", "ubuntu", "host", "server", "worker"),
    *("root", "user", "admin", "app", "runner", "test"),
)


def _folders(text: str) -> Iterator[str]:
    """Yield the folder of each absolute path. One in the home folder starts with `~` already."""
    for match in _PATH.findall(text):
        path = PurePosixPath(match)
        if path.parts[1] not in _SYSTEM_FOLDERS and without_home(match) == match:
            yield str(path.parent)


def _hosts(command: str) -> dict[str, str]:
    """Give the private hosts and logins in a command, each with its mark."""
    hosts = [host for pattern in _HOSTS for host in pattern.findall(command)]
    logins = []
    # Elsewhere `name@word` is as likely a package's version or a model's revision.
    if re.search(_REMOTE_PROGRAM, command):
        logins = [match[0] for match in re.finditer(_LOGIN, command)]
        hosts += (login.partition("@")[2] for login in logins)
    private = (host for host in hosts if host not in _EVERYONES and not is_public_service(host))
    return dict.fromkeys(private, "[host]") | dict.fromkeys(logins, "[user]@[host]")


def _this_machine() -> dict[str, str]:
    """A short or common name says nothing of its owner, and a log may hold it as a plain word."""
    host, names = platform.node(), {}
    if host not in _EVERYONES and len(host) > 3:
        names[host] = "[host]"
    with suppress(KeyError, OSError):
        user = getpass.getuser()
        names[f"{user}@{host}"] = "[user]@[host]"
        if user not in _EVERYONES:
            names[f"/{user}/"] = "/[user]/"
    return names


def _whole_word(name: str) -> str:
    if name.startswith("/"):
        return re.escape(name)
    return rf"{re.escape(name)}(?<![\w.-]{re.escape(name)})(?![\w-])"


def guard_settings(settings: Settings) -> set[str]:
    """Keep the secrets and the model's folders that the settings name out of every record and message.

    Returns the texts that may name hosts, for `OwnOutput`.
    """
    model = settings.model
    # Dates have no place in a request, but that is for the model's own check to say.
    values = msgspec.to_builtins(settings, enc_hook=str)
    variable = model.api_key_env or ""
    known.remember(secret for secret in known.in_environment(also=[variable]) if secret.name == variable)
    known.remember(known.in_settings(values))
    commands = {command for command in (model.command, model.before, model.after) if command}
    known.remember(secret for command in commands for secret in known.in_command(command))
    scanner = Scanner(known.known_here())
    for _, key, text in known.strings(values):
        shaped = (hit for hit in scanner.hits(text.encode(errors="replace")) if not hit.rule.is_known)
        known.remember(known.Known(hit.value.decode(), hit.rule.kind, key) for hit in shaped)
    # A server names its model by its path, in every reply. No model knows the folders of this machine.
    named = (folder for text in (*commands, *model.files, model.serve or "") for folder in _folders(text))
    hide_folders(folder for folder in named if Path(folder).exists())
    hide_folders(_folders(model.name or ""))
    return commands | {model.base_url or ""}


def guard_plan(spec: object) -> set[str]:
    """Do the same for the plan of a runner that runs the user's own code."""
    known.remember(known.in_record(spec))
    for _, key, text in known.strings(spec):
        hide_folders(folder for path in (key, text) if path.startswith("/") for folder in _folders(path))
    return set(known.commands_in(spec))


class OwnOutput:
    """Redacts what the user's own code wrote. It can read any key, so text in the shape of one goes too."""

    def __init__(self, commands: Iterable[str]) -> None:
        self._redactor = Redactor()
        self._scanner = Scanner(known.known_here())
        self._names = _this_machine()
        folders = set(_folders(f"{Path.cwd()}/file"))
        for command in commands:
            self._names |= _hosts(command)
            folders.update(_folders(command))
        longest_first = sorted(self._names, key=len, reverse=True)
        self._name = re.compile("|".join(map(_whole_word, longest_first)) or "(?!)")
        self._folder = folder_pattern(folders)

    def text(self, text: str) -> str:
        """Redact a log, a diff or a command."""
        text = self._folder.sub(lambda match: folder_mark(match[0]), self._keyless(text))
        return self._name.sub(lambda match: self._names[match[0]], text)

    def _keyless(self, text: str) -> str:
        return self._scanner.redacted_text(self._redactor.text(text))

    def value(self, value: Any) -> Any:
        """Redact a record. Only commands and reasons lose names, since a task may be named like a host."""
        return self._in_field(self._redactor.value(value), "")

    def _in_field(self, value: Any, field: str) -> Any:
        if isinstance(value, dict):
            return {key: self._in_field(inner, key) for key, inner in value.items()}
        if isinstance(value, list):
            return self._in_words(value, field)
        if not isinstance(value, str):
            return value
        return self.text(value) if field in (*known.COMMAND_FIELDS, "reason") else self._keyless(value)

    def _in_words(self, items: list[Any], field: str) -> list[Any]:
        """In a command that is a list of words, a key's flag is the word before it."""
        if field in known.COMMAND_FIELDS and all(
            isinstance(word, str) and "\0" not in word for word in items
        ):
            return self.text("\0".join(items)).split("\0") if items else []
        return [self._in_field(item, field) for item in items]
