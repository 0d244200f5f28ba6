"""Decide which of the secrets in a folder stop its seal."""

import base64
import gzip
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import msgspec

from benchseal.errors import BadEvidence
from benchseal.format.files import CHUNK
from benchseal.format.records import Problem, decode
from benchseal.format.run_folder import JOURNAL, PLAN, Plan
from benchseal.protocols.shared.model import TRANSCRIPT, Bodies, CommandRan
from benchseal.sealing.contents import is_secret_store, matches
from benchseal.sealing.writer import Member
from benchseal.secrets.formats import PRIVATE_KEY
from benchseal.secrets.known import Known, in_environment, in_record, known_here
from benchseal.secrets.scanner import Hit, Scanner
from benchseal.signing.keys import PrivateKey, private_pem
from benchseal.verifier.summaries import Run

SIGNING_KEY = "the private key that signs this bundle"

_LINE_BREAKS = re.compile(rb"\s|\\+[rn]")
_ZSTD_IN_ZIP = 93
_OWN_LOGS = ("server.log", "output.log", JOURNAL)
"""What `model.command`, `model.before` and `model.after` printed, and the reasons that may quote it."""


@dataclass(frozen=True)
class Leaks:
    stops: tuple[Problem, ...]
    warnings: tuple[Problem, ...]
    advice: str


def records_output_under_test(plan: Plan[Any]) -> bool:
    """Say whether a runner's units hold only what a model or code in its sandbox wrote.

    The others run the user's own code, as does a runner from another package, even one with a sandbox.
    """
    has_sandbox = bool(msgspec.to_builtins(plan.spec).get("sandbox"))
    return has_sandbox and not plan.protocol.startswith("items-")


def _settings(run: Run) -> object:
    records: list[object] = []
    for outcome in run.runners.values():
        if outcome.evidence:
            records.append(outcome.evidence.plan.spec)
            records += (note.result for note in outcome.evidence.notes if isinstance(note.result, CommandRan))
    return msgspec.to_builtins(records)


def secrets_in_settings(run: Run) -> Iterator[Known]:
    """Yield the keys in a run's commands and request fields, which an earlier release recorded in clear."""
    return in_record(_settings(run))


def holds_a_key_in_its_settings(run: Run) -> bool:
    return any(secrets_in_settings(run)) or bool(Scanner().hits(msgspec.json.encode(_settings(run))))


def _chunks(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK), b"")


def _in_zip(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    """Inspect AI packs its logs with zstd, which zipfile can hand over but not unpack."""
    if info.compress_type != _ZSTD_IN_ZIP:
        with archive.open(info) as file:
            yield from _chunks(file)
        return
    import zstandard

    packed = copy(info)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
    del packed.CRC
    with suppress(zstandard.ZstdError), archive.open(packed) as file:
        yield from _chunks(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))


def _unpacked(path: Path) -> Iterator[bytes]:
    """Yield what a compressed file holds, as far as it can be read. Other files yield nothing."""
    with suppress(OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile):
        if path.suffix in (".gz", ".tgz"):
            with gzip.open(path) as file:
                yield from _chunks(file)
        elif path.suffix in (".zip", ".eval"):
            with zipfile.ZipFile(path) as archive:
                for info in archive.infolist():
                    yield from _in_zip(archive, info)
                    yield b"\n"


def _identity(hit: Hit) -> bytes:
    """A private key's later lines differ with how often they were escaped."""
    return hit.value[:40]


class _Search:
    def __init__(self, root: Path, key: PrivateKey | None, run: Run | None) -> None:
        self._root = root
        self._run = run
        signing = [Known(private_pem(key).splitlines()[1].decode(), SIGNING_KEY)] if key else []
        self._scanner = Scanner([*signing, *known_here(), *(secrets_in_settings(run) if run else ())])
        self._certain = {SIGNING_KEY, *(secret.kind for secret in in_environment())}
        # The characters that stand for the key in a longer base64 text, for each place where it can start.
        raw = key.private_bytes_raw() if key else b""
        self._key_bodies = [base64.b64encode(raw[start : start + 30]) for start in range(3) if raw]
        self._strays = frozenset(run.strays if run else ())
        self._replies: dict[str, set[bytes]] = {}

    def hits(self, chunks: Iterable[bytes]) -> list[Hit]:
        return [hit for _, hits in self._scanner.pieces(chunks) for hit in hits]

    def hits_in(self, name: str, file: Member) -> list[Hit]:
        hits = self.hits(file.chunks())
        # `import` has searched the archives that a score rests on.
        if name.endswith((".gz", ".tgz", ".zip", ".eval")) and self.can_be_left_out(name):
            hits += self.hits(_unpacked(self._root / name))
        return hits

    def kind(self, hit: Hit) -> str:
        if hit.rule.kind == PRIVATE_KEY:
            unwrapped = _LINE_BREAKS.sub(b"", hit.value)
            if any(body in unwrapped for body in self._key_bodies):
                return SIGNING_KEY
        return hit.rule.kind

    def is_certain(self, hit: Hit) -> bool:
        """Say whether this is the signing key or a secret variable, and no guess."""
        return self.kind(hit) == SIGNING_KEY or (hit.rule.is_known and hit.rule.kind in self._certain)

    def is_own_file(self, name: str) -> bool:
        return self._run is None or name in self._strays

    def can_be_left_out(self, name: str) -> bool:
        return self._run is None or name in self._strays or name in self._run.attachments

    def is_made_up(self, name: str, hit: Hit) -> bool:
        """Say whether a model or sandboxed code wrote this. Neither can read the user's keys.

        Code without a sandbox can, and what it prints reaches logs, diffs and the next prompt. So then only
        the model's own words count, and the records, which cannot be withheld.
        """
        runner, _, path = name.partition("/")
        outcome = self._run.runners.get(runner) if self._run else None
        if not (outcome and outcome.evidence) or hit.rule.is_known or self.is_own_file(name):
            return False
        if path == PLAN or path.startswith("inputs/") or path.rpartition("/")[2] in _OWN_LOGS:
            return False
        plan = outcome.evidence.plan
        if records_output_under_test(plan) and (
            plan.spec.sandbox.is_closed or not self.can_be_left_out(name)
        ):
            return True
        return _identity(hit) in self._in_replies(f"{name.rpartition('/')[0]}/{TRANSCRIPT}")

    def _in_replies(self, transcript: str) -> set[bytes]:
        """Give the keys that the model wrote before any request showed them to it."""
        assert self._run
        if transcript not in self._replies:
            asked: set[bytes] = set()
            written = self._replies[transcript] = set()
            with suppress(BadEvidence):
                for line in self._run.files.read(transcript).splitlines():
                    bodies = decode(line, Bodies)
                    asked |= set(map(_identity, self.hits([bodies.request.encode()]))) - written
                    written |= set(map(_identity, self.hits([bodies.response.encode()]))) - asked
        return self._replies[transcript]


def find_leaks(
    root: Path,
    payload: Mapping[str, Member],
    withheld: Collection[str],
    key: PrivateKey | None,
    run: Run | None,
    allow: Collection[str],
) -> Leaks:
    """Search all that would be published. In a file that matches `allow`, only a certain secret counts."""
    search = _Search(root, key, run)
    stops, made_up = [], []
    is_certain = False
    for name, file in sorted(payload.items()):
        hits = search.hits_in(name, file)
        certain = [hit for hit in hits if search.is_certain(hit)]
        is_certain |= bool(certain)
        if not certain and any(matches(name, glob) for glob in allow):
            continue
        real = certain or [hit for hit in hits if not search.is_made_up(name, hit)]
        if real:
            stops.append(Problem("secret", name, f"holds {search.kind(real[0])}"))
        elif hits:
            made_up.append((name, hits[0].rule.kind))
        elif file.size and search.is_own_file(name) and is_secret_store(name):
            stops.append(Problem("secret", name, "is named like a store of secrets"))
    advice = _advice(search, [stop.place for stop in stops], is_certain)
    for hit in search.hits(["\n".join((*payload, *withheld)).encode()])[:1]:
        stops.append(Problem("secret", "the name of a file", f"holds {search.kind(hit)}"))
        advice = "Rename the file. If a variable's value is no secret, unset the variable."
    return Leaks(tuple(stops), tuple(_made_up_warning(made_up)), advice)


def _made_up_warning(made_up: list[tuple[str, str]]) -> Iterator[Problem]:
    for name, kind in made_up[:1]:
        others = f", as do {len(made_up) - 1:,} more files" if made_up[1:] else ""
        message = f"holds text shaped like {kind}{others}. It is output of the code or model under test"
        yield Problem("secret", name, f"{message}, and was sealed")


def _advice(search: _Search, places: Collection[str], is_certain: bool) -> str:
    """Name only steps that work: a run that lacks a file does not seal, and a record cannot be withheld."""
    if all(map(search.is_own_file, places)):
        step = "Remove the file, or leave it out with --exclude GLOB."
    elif all(map(search.can_be_left_out, places)):
        step = "Leave the file out with --withhold GLOB."
    else:
        step = "Take the secret out of the settings or inputs and run again: a record cannot be withheld."
    if is_certain:
        return f"{step} If a variable's value is no secret, unset the variable."
    return f"{step} If it is no secret, or you have revoked it, seal it with --allow GLOB."
