"""The built-in lessons, each run in a process of its own."""

import dataclasses
import re
import shlex
import signal
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.format.records import decode, plain
from benchseal.format.run_folder import Plan, RunnerName
from benchseal.format.text import counted
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.conditions import unmet_by_exit_code
from benchseal.protocols.mnist.records import (
    CHECKPOINT,
    CONFIG,
    LOG,
    METRICS,
    SAMPLES,
    Config,
    Epoch,
    LessonName,
    LessonRun,
    MnistSpec,
    PlannedLesson,
    unit_id,
)
from benchseal.protocols.mnist.weights import weights_sha256
from benchseal.verifier.summaries import RunnerOutcome
from benchseal_runners.api import (
    Attachments,
    Check,
    DoUnit,
    Download,
    Outline,
    Planned,
    Stage,
    StageContext,
    UnitReport,
)
from benchseal_runners.host.children import Children, Ended
from benchseal_runners.host.quotas import cores, free_memory_mib
from benchseal_runners.mnist import data
from benchseal_runners.mnist.settings import MnistSettings
from benchseal_runners.mnist.sources import source_sha256
from benchseal_runners.mnist.train import COULD_NOT_TRAIN, PEAK_MEMORY, PREDICTIONS, changed_budget, option
from benchseal_runners.mnist.trial import try_lessons
from benchseal_runners.training.capacity import Room, jobs_that_fit
from benchseal_runners.training.device import UsableGpu, usable_gpus
from benchseal_runners.training.faults import GpuFull, gpu_full, refuse_machine_faults
from benchseal_runners.training.runner import TrainingRunner

OLDEST_TORCH = (2, 11)
_LONGEST_FIRST = ("gan", "consistency", "diffusion", "vae", "lenet", "alexnet", "mlp")


class LessonsRunner(TrainingRunner):
    protocol = pins.NAME
    may_change = ("spec.lessons.*.source_sha256",)

    @property
    def chosen(self) -> MnistSettings:
        return self.settings.of(MnistSettings)

    @cached_property
    def spec(self) -> MnistSpec:
        chosen = self.chosen
        wanted = pins.LESSONS if chosen.lessons is None else chosen.lessons
        if unknown := [name for name in wanted if name not in pins.LESSONS]:
            raise CannotProceed(
                f"mnist.lessons: there is no lesson {unknown[0]!r}.",
                f"Choose from {', '.join(pins.LESSONS)}.",
            )
        lessons = {
            name: PlannedLesson(source_sha256(name), changed_budget(name, chosen.overrides))
            for name in pins.LESSONS
            if name in wanted
        }
        seeds = pins.SEEDS if self.chosen_seeds is None else self.chosen_seeds
        return MnistSpec(chosen.dataset, self.device, seeds, lessons, chosen.overrides)

    def checks(self) -> Iterable[Check]:
        yield Check("MNIST lessons", lambda: ", ".join(self.spec.lessons))
        yield Check("torch and torchvision", check_packages)
        yield from super().checks()
        if self.chosen.dataset == "mnist":
            yield Check("MNIST data", data.check_mnist)

    def trials(self) -> Iterable[Check]:
        if self.device == "cuda" and not self.settings.dask.scheduler:
            budgets = {name: lesson.budget for name, lesson in self.spec.lessons.items()}
            yield Check("training on the GPU", partial(try_lessons, budgets, self.device, len(self.gpus)))

    def downloads(self) -> Iterable[Download]:
        if self.chosen.dataset == "mnist" and not all(map(data.is_here, pins.MNIST_SHA256)):
            yield Download("MNIST", 12, 12)

    def prepare(self) -> None:
        data.read_files(self.chosen.dataset)

    def outline(self) -> Outline:
        spec = self.spec
        rows = tuple(
            {"lesson": name, "source_sha256": lesson.source_sha256}
            | {field: value for field, value in plain(lesson.budget).items() if value is not None}
            for name, lesson in spec.lessons.items()
        )
        commands = tuple(shlex.join([self.python, *_arguments(spec, *run)]) for run in _runs(spec).values())
        digits = "real MNIST" if spec.dataset == "mnist" else "generated digits"
        seeds = ", ".join(map(str, spec.seeds))
        return Outline(
            f"{counted(len(commands), 'run')} on {digits} and {self.where}, with seeds {seeds}",
            rows,
            commands,
        )

    def plan(self, earlier: Mapping[RunnerName, RunnerOutcome]) -> Planned:
        spec, files = self.spec, data.read_files(self.spec.dataset)
        carried = {pins.TEST_LABELS: files[pins.TEST_LABELS]}
        return Planned(spec, tuple(_runs(spec)), (self._stage(),), data.hashes(files), carried)

    def _stage(self) -> Stage:
        runs = _runs(self.spec)
        longest_first = tuple(sorted(runs, key=lambda unit: _LONGEST_FIRST.index(runs[unit][0])))
        if self.device == "cpu":
            return self.stage(longest_first, jobs_that_fit(_room(())))
        if self.settings.dask.scheduler:
            return dataclasses.replace(self.stage(longest_first, 1), worker_jobs=_jobs_on_a_worker)
        return self.stage(longest_first, jobs_that_fit(_room(self.gpus)))

    @contextmanager
    def open(self, ctx: StageContext) -> Iterator[DoUnit]:
        shares = self.gpu_shares(ctx.plan.spec.device, ctx.stage.jobs)
        with Children() as children:

            def train(unit: str, attachments: Attachments) -> LessonRun:
                return shares.run(unit, partial(self._train, ctx.plan, children, unit, attachments))

            yield train

    def report(self, plan: Plan[MnistSpec], unit: str, result: LessonRun) -> UnitReport:
        for unmet in unmet_by_exit_code(unit, result.exit_code):
            return UnitReport(f"failed: {unmet.detail}")
        last = result.epochs[-1].metrics if result.epochs else {}
        figures = (f"{name} {value:.4g}" for name, value in last.items() if value is not None)
        return UnitReport(", ".join(["trained", *figures]))

    def _train(
        self,
        plan: Plan[MnistSpec],
        children: Children,
        unit: str,
        attachments: Attachments,
        env: Mapping[str, str],
    ) -> LessonRun:
        lesson, seed = _runs(plan.spec)[unit]
        arguments, source = _arguments(plan.spec, lesson, seed), source_sha256(lesson)
        with tempfile.TemporaryDirectory(prefix="benchseal-lesson-") as out:
            # -P keeps a random.py in the user's folder from standing in for the library's.
            command = [self.python, "-P", *arguments[:-1], out]
            ended = children.run(command, timeout=self.chosen.timeout, env=env)
            files = {path.name: path.read_bytes() for path in Path(out).iterdir()}
        _refuse_faults_of_the_machine(unit, ended)
        config = decode(files[CONFIG], Config) if CONFIG in files else None
        if config and config.source_sha256 != source:
            raise CannotProceed(f"The source of {lesson} changed while {unit} ran.")
        attachments.update(
            {name: files[name] for name in (CONFIG, METRICS, CHECKPOINT, SAMPLES) if name in files}
        )
        attachments[LOG] = ended.log
        return LessonRun(
            lesson=lesson,
            seed=seed,
            command=("python", *arguments),
            exit_code=ended.exit_code,
            config=config,
            epochs=tuple(decode(line, Epoch) for line in files.get(METRICS, b"").splitlines()),
            predictions=files[PREDICTIONS].decode() if PREDICTIONS in files else None,
            weights_sha256=weights_sha256(files[CHECKPOINT]) if CHECKPOINT in files else None,
            peak_cuda_bytes=int(files[PEAK_MEMORY]) if PEAK_MEMORY in files else None,
            source_sha256=None if source == plan.spec.lessons[lesson].source_sha256 else source,
        )


def _room(gpus: Iterable[UsableGpu]) -> Room:
    return Room(cores(), free_memory_mib(), tuple(gpu.free_mib for gpu in gpus))


def _jobs_on_a_worker(threads: int) -> int:
    return min(threads, jobs_that_fit(_room(usable_gpus(sys.executable))))


def _runs(spec: MnistSpec) -> dict[str, tuple[LessonName, int]]:
    return {unit_id(lesson, seed): (lesson, seed) for lesson in spec.lessons for seed in spec.seeds}


def _arguments(spec: MnistSpec, lesson: LessonName, seed: int) -> list[str]:
    """They end with the folder."""
    changes = [word for name, value in spec.overrides.items() for word in (option(name), str(value))]
    free = ["--dataset", spec.dataset, "--seed", str(seed), "--device", spec.device]
    return ["-m", pins.MODULE, lesson, *changes, *free, "--out", f"out/mnist/{lesson}-{seed}"]


def _refuse_faults_of_the_machine(unit: str, ended: Ended) -> None:
    """They say nothing about the lesson, so they leave no record and the run can be resumed."""
    if ended.exit_code == COULD_NOT_TRAIN:
        said = re.split("^Error: ", ended.log, flags=re.MULTILINE)[-1]
        kind = GpuFull if gpu_full(said) else CannotProceed
        raise kind(f"{unit}: {said.strip()}")
    if ended.exit_code in (-signal.SIGKILL, -signal.SIGTERM):
        raise CannotProceed(f"{unit} was killed from outside.", "If memory ran out, lower --jobs.")
    if ended.exit_code:
        refuse_machine_faults(unit, ended.log)


def check_packages() -> str:
    try:
        found = {name: version(name) for name in ("torch", "torchvision", "safetensors")}
    except PackageNotFoundError as error:
        raise ModuleNotFoundError(name=error.name) from None
    if tuple(map(int, found["torch"].split(".")[:2])) < OLDEST_TORCH:
        raise CannotProceed(
            f"torch {found['torch']} is too old for the lessons.",
            f"Install torch {'.'.join(map(str, OLDEST_TORCH))} or later, with its torchvision.",
        )
    return ", ".join(f"{name} {number}" for name, number in found.items())
