"""Each script of a course with each of its seeds. They are the user's own, and run without a sandbox."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath

from benchseal.console import say
from benchseal.errors import BenchsealError, CannotProceed
from benchseal.format.files import file_sha256
from benchseal.format.run_folder import Plan, RunnerName, slug
from benchseal.protocols.course import (
    NAME,
    Attempt,
    CourseRun,
    CourseSpec,
    inventory_sha256,
    unmet_by_attempt,
)
from benchseal.protocols.mnist.conditions import passed
from benchseal.protocols.mnist.records import LOG, Device, unit_id
from benchseal.verifier.summaries import RunnerOutcome
from benchseal_runners.api import Attachments, Check, DoUnit, Outline, Planned, StageContext, UnitReport
from benchseal_runners.course.attempt import REMARK, Launch, Stamp, attempt, stamp
from benchseal_runners.course.declaration import Course, load_course
from benchseal_runners.course.settings import CourseSettings
from benchseal_runners.course.templates import fill, placeholders, script_values
from benchseal_runners.host.children import Children
from benchseal_runners.host.disk import require_room
from benchseal_runners.training.device import GpuShares
from benchseal_runners.training.faults import refuse_machine_faults
from benchseal_runners.training.runner import TrainingRunner


class CourseRunner(TrainingRunner):
    protocol = NAME

    @property
    def chosen(self) -> CourseSettings:
        return self.settings.of(CourseSettings)

    def left_out(self) -> BenchsealError | None:
        if self.chosen.dir:
            return None
        return CannotProceed("No course is configured.", "Name its folder: --set course.dir=FOLDER")

    @cached_property
    def course(self) -> Course:
        return load_course(self.chosen.dir or "")

    @cached_property
    def python(self) -> str:
        return self.course.python()

    @cached_property
    def runs(self) -> dict[str, tuple[str, int]]:
        """A script that is given no seed keeps its one, whatever the settings say."""
        runs: dict[str, tuple[str, int]] = {}
        for name in self._chosen_lessons():
            lesson, seeds = self.course.lessons[name], self.chosen_seeds
            if seeds is None or "seed" not in placeholders(lesson.command):
                seeds = lesson.seeds
            runs |= {unit_id(name, seed): (name, seed) for seed in seeds}
        return runs

    def _chosen_lessons(self) -> list[str]:
        every, wanted = self.course.lessons, self.chosen.lessons
        if wanted is None:
            return list(every)
        chosen: set[str] = set()
        for pattern in (str(PurePosixPath(text)) for text in wanted):
            found = {
                name for name in every if f"{name}/".startswith(f"{pattern}/") or fnmatchcase(name, pattern)
            }
            if not found:
                raise CannotProceed(
                    f"{self.name}.lessons: no lesson of {self.course.name} matches {pattern}.",
                    "Give a script's path, folder or glob, from the course's folder.",
                )
            chosen |= found
        return sorted(chosen)

    def checks(self) -> Iterable[Check]:
        yield Check("course", lambda: f"{len(self.runs)} runs of {self.course.name}, with {self.python}")
        try:
            _ = self.runs, self.python
        except CannotProceed:
            return  # The first check says why, and the others would only repeat it.
        yield from super().checks()
        yield Check("course data", lambda: f"{len(self._checked_data(self.runs))} files have their hashes")

    def outline(self) -> Outline:
        rows = tuple(
            {
                "lesson": name,
                "source_sha256": (lesson := self.course.lessons[name]).source_sha256,
                "data": lesson.data,
                "timeout": lesson.timeout,
                "model_free": lesson.model_free,
            }
            for name in self._chosen_lessons()
        )
        headline = (
            f"{len(self.runs)} runs of the course {self.course.name} on {self.where}, without a sandbox"
        )
        return Outline(headline, rows, tuple(map(self._pasteable, self.runs)))

    def _pasteable(self, unit: str) -> str:
        launch = self._launch(unit, self.device, Path("out").absolute())
        steps = [["cd", str(launch.folder)], launch.command]
        if "out" in placeholders(launch.lesson.command):
            steps.insert(0, ["mkdir", "-p", launch.values["out"]])
        return f"({' && '.join(map(shlex.join, steps))})"

    def plan(self, earlier: Mapping[RunnerName, RunnerOutcome]) -> Planned:
        stage = self.stage(tuple(self.runs), 1)
        if stage.jobs > 1 or self.settings.dask.scheduler:
            self._refuse_shared_outputs()
        inputs = {"inventory": inventory_sha256(dict(self.course.lessons)), **self._checked_data(self.runs)}
        spec = CourseSpec(self.course.name, self.device, dict(self.course.lessons))
        return Planned(spec, stage.units, (stage,), inputs)

    def _refuse_shared_outputs(self) -> None:
        owners: dict[str, str] = {}
        for unit in self.runs:
            launch = self._launch(unit, self.device, Path("/"))
            for place in (
                os.path.normpath(launch.folder / fill(one, launch.values)) for one in launch.outputs
            ):
                if owners.setdefault(place, unit) != unit:
                    raise CannotProceed(
                        f"{owners[place]} and {unit} both write {place}, so they cannot run side by side.",
                        "Put {out}, {run} or {seed} into the command and its globs, or use --jobs 1.",
                    )

    def _checked_data(self, units: Iterable[str]) -> dict[str, str]:
        lessons = (self.course.lessons[self.runs[unit][0]] for unit in units)
        declared = sorted({pair for lesson in lessons for pair in lesson.data_sha256.items()})
        for name, expected in declared:
            path = self.course.root / Path(name).expanduser()
            if not path.is_file():
                raise CannotProceed(f"The course's data file {path} is missing.", "Put it there first.")
            if (found := _data_sha256(path, stamp(path), path.stat().st_ctime_ns)) != expected:
                raise CannotProceed(
                    f"{path} has the SHA-256 {found}, but the course declares {expected}.",
                    f"Restore the file, or correct {self.course.file.name}.",
                )
        return dict(declared)

    def _launch(self, unit: str, device: Device, outputs: Path) -> Launch:
        name, seed = self.runs[unit]
        lesson, script = self.course.lessons[name], self.course.root / name
        is_beside = lesson.run_in == "lesson"
        values = script_values(PurePosixPath(script.name if is_beside else name), script.parent.name) | {
            "python": self.python,
            "seed": str(seed),
            "device": device,
            "run": slug(unit),
            "out": str(outputs / "course" / slug(unit)),
        }
        return Launch(lesson, script.parent if is_beside else self.course.root, values)

    @contextmanager
    def open(self, ctx: StageContext) -> Iterator[DoUnit]:
        planned: CourseSpec = ctx.plan.spec
        if inventory_sha256(dict(self.course.lessons)) != ctx.plan.inputs["inventory"]:
            raise CannotProceed(
                f"{self.course.file} or its scripts are not those of the plan.", "Copy them here."
            )
        shares = self.gpu_shares(planned.device)
        with Children() as children:
            yield partial(self._run, planned.device, ctx.work.absolute(), children, shares)

    def report(self, plan: Plan[CourseSpec], unit: str, result: CourseRun) -> UnitReport:
        lesson = plan.spec.lessons[result.lesson]
        for unmet in unmet_by_attempt(unit, lesson, plan.spec.device, result.attempts[-1]):
            if not passed([unmet]):
                return UnitReport(f"failed: {unmet.detail}", False)
        return UnitReport("passed", True)

    def _run(
        self,
        device: Device,
        work: Path,
        children: Children,
        shares: GpuShares,
        unit: str,
        attachments: Attachments,
    ) -> CourseRun:
        (name, seed), launch = self.runs[unit], self._launch(unit, device, work)
        if self.course.source_now(name) != launch.lesson.source_sha256:
            raise CannotProceed(f"The source of {name} changed during the run.", "Restore it.")
        attempts: list[Attempt] = []
        for number in range(1 + launch.lesson.retries):
            data_sha256 = self._checked_data([unit])
            out = Path(launch.values["out"])
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir(parents=True)
            if number:
                attachments[f"attempt-{number}.log"] = attachments[LOG]
            try:
                with shares.environment() as environment:
                    done, log = attempt(launch, children, environment)
                has_passed = passed(unmet_by_attempt(unit, launch.lesson, device, done))
                if not has_passed:
                    require_room(out, launch.folder, Path(tempfile.gettempdir()))
                if done.exit_code:
                    refuse_machine_faults(unit, log, own_script_on=device)
            except CannotProceed:
                # Half a checkpoint may hold the space that the run needs to record why it stopped.
                shutil.rmtree(out, ignore_errors=True)
                raise
            if not has_passed:
                for line in log.splitlines():
                    if line.startswith(REMARK):
                        say(f"{unit}: {line.removeprefix(REMARK)}")
            attachments[LOG] = log
            attempts.append(done)
            if has_passed:
                break
        portable = {**launch.values, "python": self.course.interpreter or "python", "out": "{out}"}
        command = tuple(fill(word, portable) for word in launch.lesson.command)
        return CourseRun(name, seed, command, data_sha256, tuple(attempts))


@cache
def _data_sha256(path: Path, _stamp: Stamp, _changed: int) -> str:
    """Hundreds of lessons may share gigabytes, which are read again only once they have been touched."""
    return file_sha256(path)
