"""The only code that writes into a run folder. A unit's record, once there, is never replaced."""

import os
import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.atomic import move_durably, write_atomically, write_durably
from benchseal.format.evidence import Evidence
from benchseal.format.files import FolderFiles, is_litter
from benchseal.format.locks import runner_lock
from benchseal.format.records import Record, decode, encode, encode_line
from benchseal.format.run_folder import (
    FORMAT,
    JOURNAL,
    PLAN,
    RECORD,
    RUN,
    SUMMARY,
    WORK,
    Carried,
    Closed,
    Entry,
    Event,
    Opened,
    Plan,
    RunManifest,
    Started,
    note_folder,
    process_id,
    process_path,
    unit_folder,
)
from benchseal.protocols import protocol_named
from benchseal.verifier.run_reader import specialised
from benchseal.verifier.summaries import Run, RunnerOutcome, read_manifest, recompute, unplanned_outcome
from benchseal_runners.api import Attachments, Runner
from benchseal_runners.engine.packing import Packed, Packer
from benchseal_runners.engine.plans import upgraded_plan
from benchseal_runners.host.provenance import now
from benchseal_runners.registry import in_order, kinds


def announce(run: Path, runners: Sequence[Runner]) -> None:
    """Put runners on record as planned, so that leaving one out later cannot be hidden.

    The run takes the name in their settings. Without one, it keeps the name that it has.
    """
    if (run.parent / "bagit.txt").exists():
        raise CannotProceed(
            f"{run} is part of a sealed bundle.", "Copy it out of the bundle, and use the copy."
        )
    # A start that was killed early leaves runners' folders beside `.work`. Without it, they are the user's.
    ours = (WORK, *kinds()) if (run / WORK).exists() else ()
    others = [path for path in run.glob("*") if path.name not in ours and not is_litter(path.name)]
    if others and not (run / RUN).exists():
        raise CannotProceed(
            f"{run} holds other files, and is no run folder.", "Choose a new folder for --out."
        )
    (run / WORK).mkdir(parents=True, exist_ok=True)
    with FileLock(run / WORK / "run.lock"):
        before = read_manifest(FolderFiles(run)) if (run / RUN).exists() else RunManifest(FORMAT, now(), ())
        for runner in runners:
            if runner.name not in before.runners:
                for path, data in unplanned_outcome(
                    runner.name, protocol_named(runner.protocol), ()
                ).derived.items():
                    write_atomically(run / path, data, run / WORK)
        names = {*before.runners, *(runner.name for runner in runners)}
        name = runners[0].settings.name or before.name
        after = RunManifest(FORMAT, before.created, in_order(names), name)
        if after != before:
            write_atomically(run / RUN, encode(after), run / WORK)


def has_results(run: Path, runner: str) -> bool:
    """Say whether a runner has finished any unit. Until then it has nothing that a new start would lose."""
    return any((run / runner).glob(f"units/*/{RECORD}"))


class RunnerFolder:
    """One runner's part of a run. Write to it only inside `locked`."""

    def __init__(self, run: Path, runner: Runner, packer: Packer) -> None:
        self.run = run
        self.runner = runner
        self.packer = packer
        self.path = run / runner.name
        self._staging = run / WORK / f"{runner.name}.staging"
        self._note_lock = threading.Lock()

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = runner_lock(self.run, self.runner.name)
        try:
            # `seal` holds the lock for a moment, to see whether the run is live.
            lock.acquire(timeout=1, blocking=True)
        except Timeout:
            raise CannotProceed(
                f"Another process is working on {self.path}.", "Wait for it, or choose another --out."
            ) from None
        try:
            shutil.rmtree(self._staging, ignore_errors=True)
            self._staging.mkdir()
            yield
        finally:
            lock.release()

    @property
    def has_plan(self) -> bool:
        return (self.path / PLAN).exists()

    def read(self) -> Run:
        """Read and check this runner's records, and those that it depends on."""
        found = recompute(FolderFiles(self.run), sealed=False, only=(*self.runner.rests_on, self.runner.name))
        found.require_known()
        # A kill can leave this runner's summary behind its records. It is about to be derived again.
        own = f"{self.runner.name}/"
        damage = [
            item for item in found.problems if item.code != "recomputed" or not item.place.startswith(own)
        ]
        if damage:
            lines = [f"The run folder {self.run} is damaged:", *(f"  {problem}" for problem in damage)]
            raise BadEvidence("\n".join(lines), "Restore those files, or choose another --out.")
        return found

    def open(self, plan: bytes, carried: Mapping[str, bytes], conditions: Mapping[str, str]) -> None:
        """Begin a session. The summary is away until it ends, so that a killed run leaves no stale one."""
        stale = self.read().runners[self.runner.name].derived
        if not self.has_plan:
            decode(plan, specialised(Plan, protocol_named(self.runner.protocol).spec))
            for name, data in carried.items():
                write_atomically(self.path / "inputs" / name, data, self._staging)
            write_atomically(self.path / PLAN, plan, self._staging)
        for path in stale:
            (self.run / path).unlink(missing_ok=True)
        recorded = (self.path / PLAN).read_bytes()
        if (upgraded := upgraded_plan(recorded, plan)) != recorded:
            write_atomically(self.path / PLAN, upgraded, self._staging)
        self._log(Opened(now(), self.packer.process_id, dict(conditions)))

    def start_again(self) -> Path:
        """Move a start that has no result to keep out of the evidence, and return where it now lies.

        The order leaves a folder that can be read after a kill at any step.
        """
        aside = Path(tempfile.mkdtemp(prefix=f"{self.runner.name}.earlier-", dir=self.run / WORK))
        for name in ("units", "notes"):
            if (self.path / name).exists():
                (self.path / name).rename(aside / name)
        planned = unplanned_outcome(self.runner.name, protocol_named(self.runner.protocol), ()).summary
        write_atomically(self.path / SUMMARY, encode(planned), self._staging)
        (self.path / PLAN).rename(aside / PLAN)
        for path in list(self.path.iterdir()):
            if path.name != SUMMARY:
                path.rename(aside / path.name)
        return aside

    def close(
        self, outcome: Literal["finished", "stopped", "skipped"], reason: str | None = None
    ) -> RunnerOutcome:
        self._log(Closed(now(), self.packer.process_id, outcome, reason))
        if self.has_plan:
            return self.write_derived(self.read())
        last = decode((self.path / JOURNAL).read_bytes().splitlines()[-1], Closed)
        result = unplanned_outcome(self.runner.name, protocol_named(self.runner.protocol), (last,))
        write_atomically(self.path / SUMMARY, encode(result.summary), self._staging)
        return result

    def write_derived(self, found: Run) -> RunnerOutcome:
        outcome = found.runners[self.runner.name]
        for path, data in outcome.derived.items():
            if path not in found.files.names or found.files.read(path) != data:
                write_atomically(self.run / path, data, self._staging)
        return outcome

    def start(self, unit: str) -> None:
        self._log(Started(now(), self.packer.process_id, unit))

    def commit(self, packed: Packed) -> Entry[Any]:
        """Store a finished unit, and return its record."""
        return self._store(
            unit_folder(self.runner.name, packed.id), packed, protocol_named(self.runner.protocol).result
        )

    def note(self, note: Record, attachments: Attachments) -> None:
        with self._note_lock:
            number = f"{len(list(self.path.glob(f'notes/*/{RECORD}'))) + 1:04}"
            packed = self.packer.pack(number, note, attachments, now(), 0)
            self._store(
                note_folder(self.runner.name, number), packed, protocol_named(self.runner.protocol).note
            )

    def carry(self, source: Evidence[Any, Any, Any], unit: str) -> None:
        """Take over a unit's record as it is, with its date and its process."""
        entry = source.units[unit]
        names = [attachment.file for attachment in entry.attachments.values()]
        files = {name: source.files.read(f"{source.folder(entry)}/{name}") for name in names}
        self._log(Carried(now(), self.packer.process_id, unit))
        self.commit(
            Packed(
                unit,
                source.files.read(source.record_path(entry)),
                files,
                source.files.read(process_path(entry.process)),
            )
        )

    def _store(self, folder: str, packed: Packed, result: object) -> Entry[Any]:
        try:
            entry: Entry[Any] = decode(packed.record, specialised(Entry, result))
        except BadEvidence as error:
            raise CannotProceed(f"The record of {packed.id} {error.cause}") from None
        self._store_process(packed.process)
        staged = self._staging / uuid.uuid4().hex
        staged.mkdir()
        for name, data in packed.files.items():
            if isinstance(data, Path):
                move_durably(data, staged / name)
            else:
                write_durably(staged / name, data)
        write_durably(staged / RECORD, packed.record)
        (self.run / folder).parent.mkdir(exist_ok=True)
        # Renaming onto a folder that holds a record fails.
        staged.rename(self.run / folder)
        return entry

    def _store_process(self, process: bytes) -> None:
        if not (path := self.run / process_path(process_id(process))).exists():
            write_atomically(path, process, self._staging)

    def _log(self, event: Event) -> None:
        self._store_process(self.packer.process)
        with (self.path / JOURNAL).open("a+b") as journal:
            journal.seek(max(0, journal.tell() - 1))
            if journal.read(1) not in (b"", b"\n"):
                journal.seek(0)
                journal.truncate(journal.read().rfind(b"\n") + 1)
            journal.write(encode_line(self.packer.clean(event)))
            journal.flush()
            os.fsync(journal.fileno())
