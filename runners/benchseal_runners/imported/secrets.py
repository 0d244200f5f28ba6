"""Apply the secret scanner to a harness's files: learn from their settings, and name each key's field."""

import json
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from benchseal.format.records import MAX_RECORD_BYTES
from benchseal.protocols.imported.archive import Archive, is_zip
from benchseal.protocols.imported.originals import JsonStream, NotJson, Originals, open_text, parse
from benchseal.secrets.known import Known, in_settings, is_placeholder, known_here, strings
from benchseal.secrets.scanner import Scanner

_SETTINGS = (
    "eval",
    "plan",
    "config",
    "configs",
    "metadata",
    "log_updates",
    "config_updates",
    "agents",
    "environment",
)


class Secret(NamedTuple):
    """Where a secret is, in words that do not give it away."""

    place: str
    kind: str

    def __str__(self) -> str:
        return f"{self.place}: {self.kind}"


def _settings(originals: Originals, name: str) -> Iterator[object]:
    if is_zip(originals, name):
        archive = Archive(originals, name)
        for entry in (*archive.entries, *archive.unlisted()):
            if entry.name in ("header.json", "_journal/start.json"):
                header = parse(archive.read(entry), archive.place(entry))
                yield [header.get(key) for key in _SETTINGS] if isinstance(header, dict) else None
    elif next(originals.chunks(name), b"").lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{"):
        with suppress(NotJson), open_text(originals, name) as text:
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


class LogSecrets:
    """The secrets in a harness's files. One that their settings name is found in their samples too."""

    def __init__(self, originals: Originals, columns: Iterable[tuple[str, str]] = ()) -> None:
        """`columns` are further secrets, each after the name of its column."""
        self._originals = originals
        known = [Known(key, f"the value of {name}", name) for name, key in columns if not is_placeholder(key)]
        for name in originals.names:
            known += in_settings(list(_settings(originals, name)))
        self._scanner = Scanner([*known, *known_here()], mark="[redacted]")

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
        lines: dict[str, int] = {}
        line = 1
        for piece, hits in self._scanner.pieces(chunks):
            if size <= MAX_RECORD_BYTES:
                kept.append(piece)
            for hit in hits:
                if hit.rule.kind not in lines:
                    lines[hit.rule.kind] = line + piece.count(b"\n", 0, hit.start)
            line += piece.count(b"\n")
        if lines:
            fields = list(self._in_fields(place, b"".join(kept), set(lines.values())))
            yield from fields or (Secret(f"{place}, line {line}", kind) for kind, line in lines.items())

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
            for path, key, text in strings(document):
                hits = self._scanner.hits(json.dumps({key: text}).encode())
                for kind in sorted({hit.rule.kind for hit in hits}):
                    field = self._scanner.redacted(path.encode(errors="replace")).decode()
                    yield Secret(f"{where}, field {field}", kind)

    def write_redacted(self, name: str, file: BinaryIO) -> None:
        """Write a file with `[redacted]` for each secret. An archive's current entries are packed anew."""
        if not is_zip(self._originals, name):
            file.writelines(self._scanner.redacted_chunks(self._originals.chunks(name)))
            return
        archive = Archive(self._originals, name)
        with zipfile.ZipFile(file, "w") as packed:
            for entry in archive.latest.values():
                info = zipfile.ZipInfo(entry.name)
                info.compress_type = zipfile.ZIP_DEFLATED
                with packed.open(info, "w", force_zip64=entry.size > 2**30) as member:
                    member.writelines(self._scanner.redacted_chunks(archive.chunks(entry)))
