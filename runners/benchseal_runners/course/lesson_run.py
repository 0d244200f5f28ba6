"""One unit of a course: a lesson with one seed, tried until it passes or has no retry left."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.format.provenance import Repository
from benchseal.format.records import digest
from benchseal.protocols.course import ATTACHED, Attempt, CourseRun, unmet_by_attempt
from benchseal.protocols.mnist.conditions import passed
from benchseal.protocols.mnist.records import LOG, Device, unit_id
from benchseal_runners.api import Attachments
from benchseal_runners.course.attempt import REMARK, Tried, artifact, attempt
from benchseal_runners.course.launch import Launch
from benchseal_runners.course.templates import placeholders
from benchseal_runners.course.tries import Try, begin_try, earlier_tries
from benchseal_runners.host.children import Children
from benchseal_runners.host.disk import require_room
from benchseal_runners.training.faults import refuse_machine_faults


@dataclass(frozen=True)
class LessonRun:
    name: str
    seed: int
    device: Device
    launch: Launch
    folder: Path
    """Where its tries lie."""
    children: Children
    environment: Callable[[], AbstractContextManager[Mapping[str, str]]]
    check_inputs: Callable[[], None]
    """Raises `CannotProceed` if the source or the pinned data is not that of the plan."""

    @property
    def unit(self) -> str:
        return unit_id(self.name, self.seed)

    @property
    def _sha256(self) -> str:
        return digest([self.launch.lesson, self.device])

    def run(self, attachments: Attachments, interpreter: str, repository: Repository | None) -> CourseRun:
        """Run it, going on from the tries of earlier sittings. `interpreter` is the name to record."""
        lesson = self.launch.lesson
        attempts: list[Attempt] = []
        interrupted: list[Try] = []
        for old in earlier_tries(self.folder, self._sha256):
            failure = old.failure()
            if failure:
                attempts.append(failure)
                attachments[f"attempt-{len(attempts)}.log"] = old.log()
            else:
                interrupted.append(old)
                attachments[f"interrupted-{len(interrupted)}.log"] = old.log()
        previous = self._to_go_on_from(interrupted)
        given = (
            {path.relative_to(previous).as_posix(): artifact(path) for path in _files(previous)}
            if previous
            else {}
        )

        while True:
            this = begin_try(self.folder, self._sha256)
            tried = self._try(this, previous)
            attempts.append(tried.attempt)
            has_passed = self._passed(tried.attempt)
            for remark in (*([] if has_passed else tried.remarks), *tried.attached.remarks):
                say(f"{self.unit}: {remark}")
            remarks = (*tried.remarks, *tried.attached.remarks)
            log = tried.log + "".join(f"\n{REMARK}{remark}\n" for remark in remarks)
            if has_passed or len(attempts) > lesson.retries:
                break
            this.record_failure(tried.attempt)
            attachments[f"attempt-{len(attempts)}.log"] = log

        attachments[LOG] = log
        attachments.update({f"{ATTACHED}{name}": content for name, content in tried.attached.files.items()})
        portable = self.launch.with_values(python=interpreter, out="{out}", previous="{previous}")
        return CourseRun(
            lesson=self.name,
            seed=self.seed,
            command=tuple(portable.command),
            data_sha256=lesson.data_sha256,
            attempts=tuple(attempts),
            repository=repository,
            interrupted=len(interrupted),
            previous=given,
            unwritten=tuple(tried.attached.unwritten),
        )

    def _to_go_on_from(self, interrupted: Sequence[Try]) -> Path | None:
        """Choose the last try that saved an artifact, or else the last that wrote anything."""
        if "previous" not in placeholders(self.launch.lesson.command):
            return None
        used = [old.out for old in reversed(interrupted) if _files(old.out)]
        for out in used:
            launch = self.launch.with_values(out=out)
            if any(
                path.is_relative_to(out) for glob in launch.lesson.artifacts for path in launch.files(glob)
            ):
                return out
        return used[0] if used else None

    def _passed(self, done: Attempt) -> bool:
        return passed(unmet_by_attempt(self.unit, self.launch.lesson, self.device, done))

    def _try(self, this: Try, previous: Path | None) -> Tried:
        self._check_inputs(this)
        try:
            with (
                tempfile.TemporaryDirectory(prefix="benchseal-empty-") as empty,
                self.environment() as environment,
                this.logging() as log,
            ):
                launch = self.launch.with_values(out=this.out, previous=previous or empty)
                tried = attempt(launch, self.children, environment, log)
        finally:
            self._check_inputs(this)
        if not self._passed(tried.attempt):
            require_room(this.out, launch.folder, Path(tempfile.gettempdir()))
        if tried.attempt.exit_code:
            refuse_machine_faults(self.unit, tried.log, own_script_on=self.device)
        return tried

    def _check_inputs(self, this: Try) -> None:
        try:
            self.check_inputs()
        except CannotProceed:
            this.disown()
            raise


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())
