"""Find the keys and passwords that a harness wrote into its files, and write copies without them.

In a log's settings, any field that is named like a secret counts. Samples quote code and data sets that are
full of made-up passwords, so there it takes an `api_key` field, a provider's key format, or a known secret.
"""

import json
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from benchseal.format.records import MAX_RECORD_BYTES
from benchseal.protocols.imported.archive import Archive, is_zip
from benchseal.protocols.imported.originals import JsonStream, NotJson, Originals, open_text, parse
from benchseal.sealing.redaction import SHORTEST_SECRET, secrets_in

REDACTED = b"[redacted]"

_SETTINGS = ("eval", "plan", "config", "configs", "metadata", "log_updates", "config_updates")
_SECRET_NAME = re.compile(
    r"(?:^|[_.-])(?:(?:api|access|secret|private|subscription)[_-]?key|secret|passw(?:or)?d|credentials?|authorization)$"
    r"|^(?:(?:use_)?auth|access|api|hf|hub|huggingface|bearer|session|aws_session|github|gh|refresh)[_-]token$|^token$",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"|true|false|none|null|empty|dummy|fake|test|unused|n/?a|not[-_ ]?needed"
    r"|[x*.]+|\W?redacted\W?|(?-i:\$\{?[A-Z_]+\}?)|<.*>",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]{1,60})["']?(?:=|(?<=["']): ?)["']?((?:Bearer )?[^,&\s"'{}]+)"""
)
_URL_LOGIN = re.compile(r"://([^\s/:@\"]{0,200})(?::([^\s/\"]{1,200}))?@")

# Each pattern starts with fixed text, which makes a search through gigabytes quick. Group 1 is the secret.
_QUOTED_VALUE = rb'\\{0,7}": ?\\{0,7}"(?:Bearer )?((?=[\w.+/=-]*\d)[\w.+/=-]{16,4000})'
_ANYWHERE = [
    (kind, re.compile(pattern))
    for kind, pattern in (
        ("an API key", rb"api[_-]key" + _QUOTED_VALUE),
        ("an API key", rb"API_KEY=((?=[\w.+/-]*\d)[\w.+/-]{20,4000})"),
        ("an API key", rb"uthorization" + _QUOTED_VALUE),
        ("an API key", rb"sk-(?<![A-Za-z0-9-]sk-)((?=[\w-]*\d)(?=[\w-]*[A-Za-z0-9]{20})[\w-]{32,400})"),
        ("a Hugging Face token", rb"hf_((?=[a-z]*[A-Z])[A-Za-z0-9]{34,40})\b"),
        ("a GitHub token", rb"gh[pousr]_([A-Za-z0-9]{36,80})\b"),
        ("a Google API key", rb"AIza(Sy[\w-]{33})\b"),
        (
            "a private key",
            rb"PRIVATE KEY-----((?:\s|\\+[rn])+[A-Za-z0-9+/]{40}(?:[A-Za-z0-9+/=\s]|\\+[rn]){0,8000})",
        ),
    )
]
_OVERLAP = 2**14
"""Longer than any match, so that none is lost between two chunks."""


class Secret(NamedTuple):
    """Where a secret is, in words that do not give it away."""

    place: str
    kind: str

    def __str__(self) -> str:
        return f"{self.place}: {self.kind}"


def _strings(value: object, path: str = "", key: str = "") -> Iterator[tuple[str, str, str]]:
    """Each text in a JSON value, after its path and the key that it stands under."""
    if isinstance(value, str):
        yield path, key, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _strings(inner, f"{path}.{name}" if path else name, name)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _strings(inner, f"{path}[{index}]", key)


def _in_setting(key: str, text: str) -> Iterator[tuple[str, str, str]]:
    """Each secret in one setting: its kind, a pattern for the text before it, and its value."""
    named = [(key, text)]
    if "\n" not in text:  # Prompts and Python source are settings too.
        named += _ASSIGNMENT.findall(text)
    for name, value in named:
        if _SECRET_NAME.search(name):
            before = rf"""{re.escape(name)}[\\"']*(?:=|: ?)[\\"']*(?:Bearer )?"""
            yield f"the value of {name}", before, value.removeprefix("Bearer ")
    for user, password in _URL_LOGIN.findall(text):
        if password:
            yield "the password in a URL", rf"://{re.escape(user)}:", password
        elif len(user) >= 20:
            yield "the token in a URL", "://", user


class Scanner:
    """Learns the secrets in the files' settings and in the environment, and then finds them anywhere."""

    def __init__(self, originals: Originals, known: Iterable[tuple[str, str]] = ()) -> None:
        """`known` are further secrets, each after the name of its field."""
        self._originals = originals
        self._patterns: dict[re.Pattern[bytes], str] = {}
        for field, value in known:
            self._learn(f"the value of {field}", f'{re.escape(field)}": ?"', value)
        for name in originals.names:
            for settings in self._settings(name):
                for _, key, text in _strings(settings):
                    for kind, before, value in _in_setting(key, text):
                        self._learn(kind, before, value)
        for name, value in secrets_in(os.environ).items():
            self._learn(f"the value of the environment variable {name}", "", value)
        self._patterns |= {pattern: kind for kind, pattern in _ANYWHERE}

    def _learn(self, kind: str, before: str, value: str) -> None:
        if _PLACEHOLDER.fullmatch(value):
            return
        # A short secret is replaced only after its name, since ordinary text may hold the same letters.
        context = before if len(value) < SHORTEST_SECRET else ""
        for form in (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], value):
            pattern = f"{context}({re.escape(form)})".encode(errors="replace")
            self._patterns.setdefault(re.compile(pattern), kind)

    def _settings(self, name: str) -> Iterator[object]:
        if is_zip(self._originals, name):
            archive = Archive(self._originals, name)
            for entry in (*archive.entries, *archive.unlisted()):
                if entry.name in ("header.json", "_journal/start.json"):
                    header = parse(archive.read(entry), archive.place(entry))
                    yield [header.get(key) for key in _SETTINGS] if isinstance(header, dict) else None
        elif next(self._originals.chunks(name), b"").lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{"):
            with suppress(NotJson), open_text(self._originals, name) as text:
                stream = JsonStream(text, name)
                has_settings = False
                for key in stream.members():
                    if key == "samples" and has_settings:
                        return
                    if key in _SETTINGS:
                        has_settings = True
                        yield stream.value()
                    else:
                        stream.skip(levels=3)

    def secrets(self, name: str) -> Iterator[Secret]:
        """The secrets in one file. In an archive, replaced and unlisted entries are searched too."""
        if not is_zip(self._originals, name):
            yield from self._in_stream(name, self._originals.chunks(name), self._originals.size(name))
            return
        archive = Archive(self._originals, name)
        for entry in (*archive.entries, *archive.unlisted()):
            yield from self._in_stream(archive.place(entry), archive.chunks(entry), entry.size)

    def _in_stream(self, place: str, chunks: Iterable[bytes], size: int) -> Iterator[Secret]:
        kept = []
        kinds: dict[str, int] = {}
        window = b""
        line = 1
        for chunk in chunks:
            line += window.count(b"\n", 0, max(len(window) - _OVERLAP, 0))
            window = window[-_OVERLAP:] + chunk
            if size <= MAX_RECORD_BYTES:
                kept.append(chunk)
            for pattern, kind in self._patterns.items():
                match = pattern.search(window)
                if match and kind not in kinds:
                    kinds[kind] = line + window.count(b"\n", 0, match.start())
        if kinds:
            fields = list(self._in_fields(place, b"".join(kept), set(kinds.values())))
            named = {secret.kind for secret in fields}
            yield from fields or (
                Secret(f"{place}, line {kinds[kind]}", kind) for kind in kinds.keys() - named
            )

    def _in_fields(self, place: str, data: bytes, lines: set[int]) -> Iterator[Secret]:
        """Name the fields that hold the secrets, if the file or these lines of it are JSON."""
        try:
            documents = {place: parse(data, place)}
        except NotJson:
            documents = {}
            every_line = data.split(b"\n")
            for line in sorted(lines):
                with suppress(NotJson, IndexError):
                    documents[f"{place}, line {line}"] = parse(every_line[line - 1], place)
        for where, document in documents.items():
            for path, key, text in _strings(document):
                field = json.dumps({key: text}).encode()
                spans = {match.end(1): kind for match, kind in reversed(list(self._matches(field)))}
                for kind in sorted(set(spans.values())):
                    yield Secret(
                        f"{where}, field {self._without(path.encode(errors='replace')).decode()}", kind
                    )

    def _matches(self, data: bytes) -> Iterator[tuple[re.Match[bytes], str]]:
        for pattern, kind in self._patterns.items():
            for match in pattern.finditer(data):
                yield match, kind

    def _spans(self, data: bytes) -> list[tuple[int, int]]:
        spans: list[tuple[int, int]] = []
        for start, end in sorted(match.span(1) for match, _ in self._matches(data)):
            if spans and start <= spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
            else:
                spans.append((start, end))
        return spans

    def _without(self, data: bytes) -> bytes:
        pieces = []
        at = 0
        for start, end in self._spans(data):
            pieces += [data[at:start], REDACTED]
            at = end
        return b"".join((*pieces, data[at:]))

    def _redacted(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        pending = b""
        for chunk in chunks:
            pending += chunk
            cut = max(len(pending) - _OVERLAP, 0)
            # Never cut within a match, nor between a secret and the name before it.
            for start, end in sorted((match.span() for match, _ in self._matches(pending)), reverse=True):
                if start < cut < end:
                    cut = start
            yield self._without(pending[:cut])
            pending = pending[cut:]
        yield self._without(pending)

    def write_redacted(self, name: str, file: BinaryIO) -> None:
        """Write a file with `[redacted]` for each secret. An archive's current entries are packed anew."""
        if not is_zip(self._originals, name):
            file.writelines(self._redacted(self._originals.chunks(name)))
            return
        archive = Archive(self._originals, name)
        with zipfile.ZipFile(file, "w") as packed:
            for entry in archive.latest.values():
                info = zipfile.ZipInfo(entry.name)
                info.compress_type = zipfile.ZIP_DEFLATED
                with packed.open(info, "w", force_zip64=entry.size > 2**30) as member:
                    member.writelines(self._redacted(archive.chunks(entry)))
