"""A finished unit or note, as the bytes that will be stored."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from benchseal.format.files import file_sha256
from benchseal.format.records import Record, digest, encode, sha256
from benchseal.format.run_folder import PLAN, RECORD, SUMMARY, Attachment, Entry, Plan, process_id, slug
from benchseal.sealing.leaks import records_output_under_test
from benchseal.sealing.redaction import Redactor, folder_mark
from benchseal_runners.api import Attachments, DoUnit, Runner, StageContext
from benchseal_runners.config.own_output import OwnOutput, guard_plan, guard_settings
from benchseal_runners.host.provenance import now, this_process
from benchseal_runners.host.public_names import is_public_service, public_command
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


def _public_layer(files: Mapping[str, str]) -> dict[str, object]:
    shown = {}
    for path, content in files.items():
        folder, _, name = path.rpartition("/")
        shown[f"{folder_mark(folder)}/{name}" if path.startswith("/") else path] = content
    return {"sha256": digest(shown), "files": shown}


class Packer:
    """Turns this process's results into records, without secrets or private names."""

    def __init__(self, settings: Settings) -> None:
        self._commands = guard_settings(settings)
        self._learn()
        self.process = self.encode(this_process())
        self.process_id = process_id(self.process)

    def _learn(self) -> None:
        self.redactor = Redactor()
        self.own = OwnOutput(self._commands)

    def clean(self, value: object) -> object:
        return self.own.value(msgspec.to_builtins(value))

    def encode(self, value: object) -> bytes:
        return encode(self.clean(value))

    def encode_plan(self, plan: Plan[Any]) -> bytes:
        """Give a plan as it is published. What its commands name stays out of the logs from now on.

        A plan that an earlier release recorded comes out as today's would, so the two can be compared.
        """
        fields = msgspec.to_builtins(plan)
        model = fields["spec"].get("model")
        if isinstance(model, dict) and model.get("command"):
            model["command"] = public_command(model["command"])
        if isinstance(model, dict) and model.get("service") and not is_public_service(model["service"]):
            model["service"] = None
        fields["layers"] = {name: _public_layer(layer["files"]) for name, layer in fields["layers"].items()}
        if not records_output_under_test(plan):
            self._commands |= guard_plan(fields["spec"])
            self._learn()
            fields["spec"] = self.own.value(fields["spec"])
        return encode(self.redactor.value(fields))

    def pack(
        self,
        identifier: str,
        result: Record,
        attachments: Attachments,
        started: int,
        took: int,
        *,
        is_under_test: bool = False,
    ) -> Packed:
        """Turn a result and its attachments into the bytes to store.

        The output of a model or of sandboxed code is graded and replayed, so it loses only known secrets.
        """
        cleaner = self.redactor if is_under_test else self.own
        files, listed = {}, {}
        for name, content in attachments.items():
            data = cleaner.text(content).encode() if isinstance(content, str) else content
            file = _file_name(self.redactor.text(name))
            files[file] = data
            if isinstance(data, Path):
                listed[name] = Attachment(file, file_sha256(data), data.stat().st_size)
            else:
                listed[name] = Attachment(file, sha256(data), len(data))
        entry = self.redactor.value(
            msgspec.to_builtins(Entry(identifier, self.process_id, started, took, listed, result))
        )
        if not is_under_test:
            entry["result"] = self.own.value(entry["result"])
        record = encode(entry)
        return Packed(identifier, record, files, self.process)

    @contextmanager
    def performing(self, runner: Runner, ctx: StageContext) -> Iterator[Callable[[str], Packed]]:
        """Open a stage, and give the function that does one of its units."""
        with runner.open(ctx) as do:
            yield partial(self.perform, do, is_under_test=records_output_under_test(ctx.plan))

    def perform(self, do: DoUnit, unit: str, *, is_under_test: bool) -> Packed:
        """Run one unit, time it, and pack its result."""
        attachments: Attachments = {}
        started, clock = now(), time.monotonic_ns()
        result = do(unit, attachments)
        took = (time.monotonic_ns() - clock) // 10**6
        return self.pack(unit, result, attachments, started, took, is_under_test=is_under_test)
