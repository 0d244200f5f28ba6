"""Run each task's command and check, unsandboxed, in a scratch copy of the working tree."""

import shlex
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from benchseal.errors import BenchsealError, CannotProceed
from benchseal.format.records import sha256
from benchseal.format.run_folder import RunnerName
from benchseal.protocols.anchors import PROTOCOL, AnchorsSpec, Step, Trial, task_of, trial_ids
from benchseal.verifier.summaries import RunnerOutcome
from benchseal_runners.anchors import tree
from benchseal_runners.anchors.settings import AnchorsSettings
from benchseal_runners.anchors.tasks import AnchorFolder, load_tasks
from benchseal_runners.api import Attachments, Check, DoUnit, Outline, Planned, Runner, Stage, StageContext
from benchseal_runners.engine.layers import matching_files
from benchseal_runners.host.children import LOG_BYTES, Children


class AnchorsRunner(Runner):
    name = "anchors"
    protocol = PROTOCOL.name

    @cached_property
    def tasks(self) -> dict[str, AnchorFolder]:
        anchors = self.settings.of(AnchorsSettings)
        return load_tasks(Path(anchors.dir or "").expanduser().resolve(), anchors.tasks)

    @cached_property
    def tree(self) -> tree.WorkingTree:
        return tree.WorkingTree.around(Path.cwd())

    def left_out(self) -> BenchsealError | None:
        if self.settings.of(AnchorsSettings).dir:
            return None
        return CannotProceed("No anchor tasks are configured.", "Name their folder: --set anchors.dir=FOLDER")

    def checks(self) -> Iterable[Check]:
        return Check("git", _find_git), Check("anchor tasks", lambda: ", ".join(self.tasks))

    def outline(self) -> Outline:
        rows = tuple(
            {"task": name, "command": shlex.quote(found.task.command), "check": shlex.quote(found.task.check)}
            for name, found in self.tasks.items()
        )
        return Outline(
            f"{len(rows)} tasks x {self.settings.of(AnchorsSettings).repeats}, without a sandbox", rows
        )

    def plan(self, earlier: Mapping[RunnerName, RunnerOutcome]) -> Planned:
        spec = AnchorsSpec(
            {name: found.task for name, found in self.tasks.items()},
            self.settings.of(AnchorsSettings).repeats,
        )
        layered = set(self._matching(glob for globs in self.settings.layers.values() for glob in globs))

        # Each file counts in one place only, so that `compare` reports one change as one.
        def hashed(base: Path, files: Iterable[Path]) -> str:
            return tree.content_sha256(base, (path for path in files if path not in layered))

        inputs = {
            name: hashed(found.path, tree.files_under(found.path)) for name, found in self.tasks.items()
        }
        if self.tree.in_git:
            folders = {found.path.parent for found in self.tasks.values()} - {self.tree.root}
            others = (path for path in self.tree.tracked() if folders.isdisjoint(path.parents))
            inputs["tracked files outside the tasks and layers"] = hashed(self.tree.root, others)
        units = trial_ids(spec)
        return Planned(spec, units, (Stage("tasks", units, self.settings.jobs or 1),), inputs)

    @contextmanager
    def open(self, ctx: StageContext) -> Iterator[DoUnit]:
        # One snapshot serves all trials, so that an edit during the run reaches none of them.
        with tempfile.TemporaryDirectory(prefix="benchseal-anchors-") as scratch, Children() as children:
            pristine = Path(scratch) / "tree"
            globs = [
                *self.settings.of(AnchorsSettings).include,
                *(g for gs in self.settings.layers.values() for g in gs),
            ]
            extra = [path for path in self._matching(globs) if path.is_relative_to(self.tree.root)]
            tree.copy_files(self.tree.root, [*self.tree.files(), *extra], pristine)
            for found in self.tasks.values():
                tree.copy_files(found.path, tree.files_under(found.path), pristine / self._place(found))
            (pristine / Path.cwd().relative_to(self.tree.root)).mkdir(parents=True, exist_ok=True)
            tree.make_repository(pristine)
            yield partial(self._try, children, pristine)

    def _matching(self, globs: Iterable[str]) -> list[Path]:
        return [path.parent.resolve() / path.name for glob in globs for path in matching_files(glob)]

    def _place(self, found: AnchorFolder) -> Path:
        """Where a task's folder lies in the copy."""
        inside = found.path.is_relative_to(self.tree.root) and not found.path.is_symlink()
        return found.path.relative_to(self.tree.root) if inside else Path(".anchors", found.path.name)

    def _try(self, children: Children, pristine: Path, trial: str, attachments: Attachments) -> Trial:
        found = self.tasks[task_of(trial)]
        place = self._place(found)
        with tempfile.TemporaryDirectory(prefix="benchseal-anchor-", ignore_cleanup_errors=True) as scratch:
            copy = shutil.copytree(pristine, Path(scratch).resolve() / "tree", symlinks=True)
            start = copy / Path.cwd().relative_to(self.tree.root)
            variables = tree.environment() | {"PWD": str(start), "BENCHSEAL_TASK": str(copy / place)}

            def step(name: str, command: str) -> Step:
                start.mkdir(parents=True, exist_ok=True)
                began = time.monotonic_ns()
                timeout = found.task.timeout_ms / 1000
                ended = children.run(["/bin/sh", "-c", command], timeout=timeout, cwd=start, env=variables)
                attachments[f"{name}.log"] = ended.log.replace(str(copy), ".")
                return Step(ended.exit_code, (time.monotonic_ns() - began) // 10**6)

            command = step("command", found.task.command)
            diff = tree.changes(pristine, copy, Path(scratch))
            attachments["changes.diff"] = diff[:LOG_BYTES].decode(errors="replace")
            tree.restore(copy, place, pristine)
            return Trial(command, step("check", found.task.check), sha256(diff))


def _find_git() -> str:
    if path := shutil.which("git"):
        return path
    raise CannotProceed("git is not installed.", "Install it with the system's package manager.")
