"""A finished unit or note, as the bytes that will be stored."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from benchseal.format.files import file_sha256
from benchseal.format.records import Record, encode, sha256
from benchseal.format.run_folder import PLAN, RECORD, SUMMARY, Attachment, Entry, process_id, slug
from benchseal.sealing.redaction import Redactor
from benchseal_runners.api import Attachments, DoUnit, Runner, StageContext
from benchseal_runners.host.provenance import now, this_process
from benchseal_runners.settings import Settings

_PLAIN_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]{0,80}(\.[a-z0-9]{1,12}){1,2}")


@dataclass(frozen=True)
class Packed:
    id: str
    record: bytes
    files: Mapping[str, bytes | Path]
    """Its attachments. One that is too large for memory is still where its unit left it."""
    process: bytes
    """The record of the process that made it."""


def _file_name(name: str) -> str:
    if _PLAIN_NAME.fullmatch(name) and name not in (RECORD, PLAN, SUMMARY):
        return name
    suffix = re.search(r"\.[a-z0-9]{1,12}\Z", name)
    return slug(name) + (suffix[0] if suffix else "")


class Packer:
    """Turns this process's results into records, without secrets or home paths."""

    def __init__(self, settings: Settings) -> None:
        self.redactor = Redactor(also=[settings.model.api_key_env or ""])
        self.process = self.encode(this_process())
        self.process_id = process_id(self.process)

    def clean(self, value: object) -> object:
        return self.redactor.value(msgspec.to_builtins(value))

    def encode(self, value: object) -> bytes:
        return encode(self.clean(value))

    def pack(
        self, identifier: str, result: Record, attachments: Attachments, started: int, took: int
    ) -> Packed:
        """Turn a result and its attachments into the bytes to store."""
        files, listed = {}, {}
        for name, content in attachments.items():
            data = self.redactor.text(content).encode() if isinstance(content, str) else content
            file = _file_name(self.redactor.text(name))
            files[file] = data
            if isinstance(data, Path):
                listed[name] = Attachment(file, file_sha256(data), data.stat().st_size)
            else:
                listed[name] = Attachment(file, sha256(data), len(data))
        record = self.encode(Entry(identifier, self.process_id, started, took, listed, result))
        return Packed(identifier, record, files, self.process)

    @contextmanager
    def performing(self, runner: Runner, ctx: StageContext) -> Iterator[Callable[[str], Packed]]:
        """Open a stage, and give the function that does one of its units."""
        with runner.open(ctx) as do:
            yield partial(self.perform, do)

    def perform(self, do: DoUnit, unit: str) -> Packed:
        """Run one unit, time it, and pack its result."""
        attachments: Attachments = {}
        started, clock = now(), time.monotonic_ns()
        result = do(unit, attachments)
        return self.pack(unit, result, attachments, started, (time.monotonic_ns() - clock) // 10**6)
