"""The folder of one lesson and seed. Each try has its own files and log there, and none is ever deleted.

try-1/          the try's `{out}`
try-1.log       written as the script prints, so that it outlasts a kill
try-1.lesson    the hash of the lesson that it ran
try-1.json      its record, if it failed and was tried again
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchseal.format.atomic import write_atomically
from benchseal.format.records import decode, encode
from benchseal.protocols.course import Attempt

MAX_LOG_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Try:
    out: Path

    @property
    def number(self) -> int:
        return int(self.out.name.removeprefix("try-"))

    @property
    def mark(self) -> Path:
        return self.out.with_suffix(".lesson")

    @contextmanager
    def logging(self) -> Iterator[Callable[[bytes], None]]:
        """Give the function that appends to the log. A full disk is for the script to report."""
        with self.out.with_suffix(".log").open("wb", buffering=0) as file:

            def write(chunk: bytes) -> None:
                with suppress(OSError):
                    if file.tell() > MAX_LOG_BYTES:
                        file.truncate(MAX_LOG_BYTES // 2)
                        file.seek(MAX_LOG_BYTES // 2)
                        file.write(b"\n[part of the log is left out]\n")
                    file.write(chunk)

            yield write

    def log(self) -> str:
        path = self.out.with_suffix(".log")
        return path.read_bytes().decode(errors="replace") if path.exists() else ""

    def failure(self) -> Attempt | None:
        """Give the record of a failed try. Any other try of an unfinished run was interrupted."""
        path = self.out.with_suffix(".json")
        return decode(path.read_bytes(), Attempt) if path.exists() else None

    def record_failure(self, attempt: Attempt) -> None:
        write_atomically(self.out.with_suffix(".json"), encode(attempt))

    def disown(self) -> None:
        """Keep its files, but let no later try count it or go on from it."""
        self.mark.unlink()


def _tries(folder: Path) -> list[Try]:
    tries = [Try(path) for path in folder.glob("try-*") if path.name.removeprefix("try-").isdecimal()]
    return sorted(tries, key=lambda old: old.number)


def earlier_tries(folder: Path, lesson_sha256: str) -> list[Try]:
    """List the tries of earlier sittings, oldest first, without those of other source or settings."""
    return [old for old in _tries(folder) if old.mark.exists() and old.mark.read_text() == lesson_sha256]


def begin_try(folder: Path, lesson_sha256: str) -> Try:
    number = 1 + max((old.number for old in _tries(folder)), default=0)
    new = Try(folder / f"try-{number}")
    new.out.mkdir(parents=True)
    new.out.with_suffix(".json").unlink(missing_ok=True)
    new.mark.write_text(lesson_sha256)
    return new
