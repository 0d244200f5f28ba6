"""Each script of a course with each of its seeds. They are the user's own, and run without a sandbox."""

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from benchseal.console import say
from benchseal.errors import BenchsealError, CannotProceed
from benchseal.format.run_folder import ARTIFACTS, Plan, RunnerName, slug
from benchseal.format.text import counted, some
from benchseal.protocols.course import (
    NAME,
    SOURCE,
    CourseLesson,
    CourseRun,
    CourseSpec,
    inventory_sha256,
    script_of,
    unmet_by_attempt,
)
from benchseal.protocols.mnist.conditions import passed
from benchseal.protocols.mnist.records import Device, unit_id
from benchseal.verifier.summaries import RunnerOutcome
from benchseal_runners.api import Attachments, Check, DoUnit, Outline, Planned, StageContext, UnitReport
from benchseal_runners.course.attached import is_picture
from benchseal_runners.course.checkout import own_repository
from benchseal_runners.course.declaration import Course, load_course
from benchseal_runners.course.hashes import data_sha256, differing
from benchseal_runners.course.launch import Launch
from benchseal_runners.course.lesson_run import LessonRun
from benchseal_runners.course.sealed_source import pack, sealed_paths
from benchseal_runners.course.settings import CourseSettings
from benchseal_runners.course.templates import fill, placeholders
from benchseal_runners.host.children import Children
from benchseal_runners.training.device import GpuShares
from benchseal_runners.training.runner import TrainingRunner


class CourseRunner(TrainingRunner):
    protocol = NAME
    _recorded: CourseSpec | None = None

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
        return self.course.python(self.chosen.interpreter)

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
            found = {name for name, lesson in every.items() if _is_chosen(name, lesson, pattern)}
            if not found:
                raise CannotProceed(
                    f"{self.name}.lessons: no lesson of {self.course.name} matches {pattern}.",
                    "Give a variant, or a script's path, folder or glob from the course's folder.",
                )
            chosen |= found
        return sorted(chosen)

    def checks(self) -> Iterable[Check]:
        yield Check(
            "course", lambda: f"{counted(len(self.runs), 'run')} of {self.course.name}, with {self.python}"
        )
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
        runs = counted(len(self.runs), "run")
        headline = f"{runs} of the course {self.course.name} on {self.where}, without a sandbox"
        return Outline(headline, rows, tuple(map(self._pasteable, self.runs)))

    def _pasteable(self, unit: str) -> str:
        out = Path("out/course").absolute()
        launch = self._launch(unit, self.device).with_values(out=out / slug(unit), previous=out / "empty")
        steps = [["cd", str(launch.folder)], launch.command]
        folders = [
            launch.values[name] for name in ("out", "previous") if name in placeholders(launch.lesson.command)
        ]
        if folders:
            steps.insert(0, ["mkdir", "-p", *folders])
        return f"({' && '.join(map(shlex.join, steps))})"

    def continue_from(self, recorded: Plan[CourseSpec]) -> None:
        """Files that have appeared since are the scripts' outputs, unless the course has changed too."""
        spec = recorded.spec
        course = load_course(self.chosen.dir or "", spec.files)
        sealed = sealed_paths(course.file, spec.sealed) if spec.sealed else {}
        is_same = inventory_sha256(dict(course.lessons)) == recorded.inputs.get("inventory")
        if is_same and not differing(sealed, course.root):
            self.course, self._recorded = course, spec

    def plan(self, earlier: Mapping[RunnerName, RunnerOutcome]) -> Planned:
        stage = self.stage(tuple(self.runs), 1)
        if stage.jobs > 1 or self.settings.dask.scheduler:
            self._refuse_shared_outputs()
        inputs = {"inventory": inventory_sha256(dict(self.course.lessons)), **self._checked_data(self.runs)}
        course, recorded = self.course, self._recorded
        archive = pack(course, recorded.sealed if recorded else None) if self.chosen.seal_source else None
        if archive and archive.left_out:
            say(f"course: not sealed, since git ignores them or they are links: {some(archive.left_out)}")
        spec = CourseSpec(
            name=course.name,
            device=self.device,
            lessons=dict(course.lessons),
            baseline=course.baseline,
            # A plan from before version 3 lists none.
            files=course.files if recorded is None or recorded.files else {},
            sealed=archive.record if archive else None,
        )
        return Planned(spec, stage.units, (stage,), inputs, {SOURCE: archive.data} if archive else {})

    def _refuse_shared_outputs(self) -> None:
        owners: dict[str, str] = {}
        for unit in self.runs:
            launch = self._launch(unit, self.device).with_values(out=f"/{slug(unit)}", previous="/")
            pictures = [glob for glob in launch.lesson.attachments if is_picture(Path(glob))]
            for glob in (*launch.outputs, *pictures):
                place = os.path.normpath(launch.folder / fill(glob, launch.values))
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
            found = data_sha256(path)
            if found != expected:
                raise CannotProceed(
                    f"{path} has the SHA-256 {found}, but the course declares {expected}.",
                    f"Restore the file, or correct {self.course.file.name}.",
                )
        return dict(declared)

    def _launch(self, unit: str, device: Device) -> Launch:
        name, seed = self.runs[unit]
        folder, values = self.course.start_of(name)
        values |= {"python": self.python, "seed": str(seed), "device": device, "run": slug(unit)}
        return Launch(self.course.lessons[name], folder, values)

    @contextmanager
    def open(self, ctx: StageContext) -> Iterator[DoUnit]:
        planned: CourseSpec = ctx.plan.spec
        if inventory_sha256(dict(self.course.lessons)) != ctx.plan.inputs["inventory"]:
            raise CannotProceed(
                f"{self.course.file} or its scripts are not those of the plan.", "Copy them here."
            )
        artifacts = ctx.work.absolute().parent / f"{self.name}{ARTIFACTS}"
        if self.settings.dask.scheduler:
            # A worker's own folder goes when the run ends.
            artifacts = self.course.root / artifacts.name / ctx.work.name
        repository = own_repository(self.course)
        # Another machine's interpreter is not part of the work.
        interpreter = "python" if self.chosen.interpreter else self.course.interpreter or "python"
        environment = partial(self._environment, self.gpu_shares(planned.device))

        def run(unit: str, attachments: Attachments) -> CourseRun:
            name, seed = self.runs[unit]
            launch, folder = self._launch(unit, planned.device), artifacts / slug(unit)
            check = partial(self._check_inputs, planned, unit)
            lesson_run = LessonRun(name, seed, planned.device, launch, folder, children, environment, check)
            return lesson_run.run(attachments, interpreter, repository)

        with Children() as children:
            try:
                yield run
            except KeyboardInterrupt:
                grace = max(lesson.grace for lesson in planned.lessons.values())
                say(f"course: stopping. Scripts have {grace} s to save, and their files stay in {artifacts}.")
                raise

    @contextmanager
    def _environment(self, shares: GpuShares) -> Iterator[dict[str, str]]:
        """Activate the course's virtual environment, so that `python` and `torchrun` are its own."""
        programs = Path(self.python).parent
        is_own = self.chosen.interpreter or self.course.interpreter
        with shares.environment() as environment:
            if is_own and (programs.parent / "pyvenv.cfg").exists():
                environment["PATH"] = os.pathsep.join([str(programs), environment.get("PATH", os.defpath)])
            yield environment

    def _check_inputs(self, planned: CourseSpec, unit: str) -> None:
        """Check a unit's source and data. A script may import any sealed module."""
        root = self.course.root
        expected = {root / name: sha256 for name, sha256 in self.course.sources[self.runs[unit][0]].items()}
        if planned.sealed:
            sealed = sealed_paths(self.course.file, planned.sealed)
            expected |= {path: sha256 for path, sha256 in sealed.items() if path.suffix == ".py"}
        changed = differing(expected, root)
        if changed:
            raise CannotProceed(
                f"The source of {unit} changed during the run: {some(changed)}.",
                "Restore it. If the script itself writes that file, list it under artifacts.",
            )
        self._checked_data([unit])

    def report(self, plan: Plan[CourseSpec], unit: str, result: CourseRun) -> UnitReport:
        lesson = plan.spec.lessons[result.lesson]
        for unmet in unmet_by_attempt(unit, lesson, plan.spec.device, result.attempts[-1]):
            if not passed([unmet]):
                return UnitReport(f"failed: {unmet.detail}", False)
        return UnitReport("passed", True)

    def last_words(self, run: Path, outcome: RunnerOutcome) -> Iterator[str]:
        assert outcome.evidence
        sealed = outcome.evidence.plan.spec.sealed
        if sealed:
            yield f"The bundle will hold the source: {counted(len(sealed.files), 'file')}."
        else:
            yield "Others will need a checkout to reproduce this, unless you run it with course.seal_source."
        places = [str(run / f"{self.name}{ARTIFACTS}")]
        if self.settings.dask.scheduler:
            places = [f"{self.name}{ARTIFACTS} in each worker's copy of the course"]
        lessons = [self.course.lessons[name] for name, _ in self.runs.values()]
        if any("out" not in placeholders([glob]) for lesson in lessons for glob in lesson.artifacts):
            places.append(str(self.course.root))
        yield f"The artifacts are in {' and '.join(places)}. Keep them: a bundle holds only their hashes."


def _is_chosen(name: str, lesson: CourseLesson, pattern: str) -> bool:
    script = script_of(name, lesson)
    if f"{script}/".startswith(f"{pattern}/"):
        return True
    return any(
        fnmatchcase(text, pattern) or text == pattern for text in (name, script, lesson.variant) if text
    )
