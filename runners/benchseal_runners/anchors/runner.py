"""Run each task's command and check, unsandboxed, in a scratch copy of the working tree."""

import os
import shlex
import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from benchseal.errors import BenchsealError, CannotProceed
from benchseal.format.files import file_sha256
from benchseal.format.records import digest
from benchseal.format.run_folder import Plan, RunnerName, slug
from benchseal.format.text import counted
from benchseal.protocols.anchors import PROTOCOL, AnchorsSpec, Step, Trial, check_input, task_of, trial_ids
from benchseal.verifier.summaries import RunnerOutcome
from benchseal_runners.anchors import tree
from benchseal_runners.anchors.named_files import linked_files, named_files
from benchseal_runners.anchors.settings import AnchorsSettings
from benchseal_runners.anchors.tasks import AnchorFolder, load_tasks, task_folders
from benchseal_runners.api import (
    Attachments,
    Check,
    DoUnit,
    Outline,
    Planned,
    Runner,
    Stage,
    StageContext,
    UnitReport,
)
from benchseal_runners.config.loading import DEFAULT_FILE
from benchseal_runners.engine.layers import matching_files
from benchseal_runners.host.children import LOG_BYTES, Children
from benchseal_runners.host.disk import remove_tree
from benchseal_runners.sandbox.scratch import session_folder

OUTAGE_LOG_CHARACTERS = 1000


@dataclass(frozen=True)
class _Snapshot:
    """The working tree as a sitting found it: what all trials get, and what each task gets besides."""

    scratch: Path

    @property
    def common(self) -> Path:
        return self.scratch / "common"

    def own(self, task: str) -> Path:
        return self.scratch / "tasks" / slug(task)

    @contextmanager
    def fresh_copy(self, task: str) -> Iterator[Path]:
        """Give a repository with one commit, alone in a folder of its own."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        try:
            copy = shutil.copytree(self.common, folder / "tree", symlinks=True)
            tree.copy_files(self.own(task), tree.files_under(self.own(task)), copy)
            tree.commit(copy)
            yield copy
        finally:
            remove_tree(folder)


class AnchorsRunner(Runner):
    name = "anchors"
    protocol = PROTOCOL.name

    @cached_property
    def folder(self) -> Path:
        return Path(self.settings.of(AnchorsSettings).dir or "").expanduser().resolve()

    @cached_property
    def tasks(self) -> dict[str, AnchorFolder]:
        return load_tasks(self.folder, self.settings.of(AnchorsSettings).tasks)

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
            f"{counted(len(rows), 'task')} x {self.settings.of(AnchorsSettings).repeats}, without a sandbox",
            rows,
        )

    def continue_from(self, recorded: Plan[AnchorsSpec]) -> None:
        """The first release recorded no hashes of the files that a check uses, and its runs must resume."""
        if not any(name.startswith(check_input("")) for name in recorded.inputs):
            self.may_change = (f"inputs.{check_input('')}",)

    def unplanned_inputs(self) -> Mapping[str, str]:
        """Every file that a trial gets, since a check may run files that it does not name."""
        root = self.tree.root
        included = self._matching(self.settings.of(AnchorsSettings).include)
        copied = {*self.tree.files(), *(path for path in included if path.is_relative_to(root))}
        return {
            ascii(path.relative_to(root).as_posix()): tree.content_sha256(root, [path])
            for path in sorted(copied.difference(self.tree.tracked()))
            if not self._is_harmless(path)
        }

    def _is_harmless(self, path: Path) -> bool:
        """A log, a bundle, a public key, a site, or the settings, which are compared as such."""
        if path.suffix in (".log", ".out", ".pub") or path.name == DEFAULT_FILE.name:
            return True
        if path.suffix == ".zip" and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                return any(name.endswith("/bagit.txt") for name in archive.namelist())
        return any((folder / ".benchseal-site").exists() for folder in path.parents)

    def plan(self, earlier: Mapping[RunnerName, RunnerOutcome]) -> Planned:
        spec = AnchorsSpec(
            {name: found.task for name, found in self.tasks.items()},
            self.settings.of(AnchorsSettings).repeats,
        )
        layered, sha256_of = self._layered(), cache(file_sha256)

        # A layer's file counts there only, so that `compare` reports one change as one.
        def hashed(base: Path, files: Iterable[Path]) -> str:
            return tree.content_sha256(base, (path for path in files if path not in layered), sha256_of)

        inputs = {
            name: hashed(found.path, tree.files_under(found.path)) for name, found in self.tasks.items()
        }
        copied, shared = set(self.tree.files()), self._beside_the_tasks()
        for name, found in self.tasks.items():
            used = {*shared, *named_files(found.task.check, found.path, self.tree.root), *self._linked(found)}
            outside = (path for path in used & copied if not path.is_relative_to(found.path))
            hashes = [hashed(self.tree.root, outside)]
            if found.path.is_symlink():
                hashes.append(hashed(found.path.resolve(), tree.files_under(found.path.resolve())))
            inputs[check_input(name)] = digest(hashes)
        if self.tree.in_git:
            folders = {found.path.parent for found in self.tasks.values()} - {self.tree.root}
            others = (path for path in self.tree.tracked() if folders.isdisjoint(path.parents))
            inputs["tracked files outside the tasks and layers"] = hashed(self.tree.root, others)
        units = trial_ids(spec)
        return Planned(spec, units, (Stage("tasks", units, self.settings.jobs or 1),), inputs)

    @contextmanager
    def open(self, ctx: StageContext) -> Iterator[DoUnit]:
        # Not in the cache: an agent reads the instruction files of the folders above it, such as the home.
        temporary = Path(tempfile.gettempdir()).resolve()
        with session_folder(temporary, "benchseal-anchors-") as scratch, Children() as children:
            yield partial(self._try, children, self._snapshot(scratch))

    def report(self, plan: Plan[AnchorsSpec], unit: str, result: Trial) -> UnitReport:
        if result.passed:
            return UnitReport("passed", True)
        name, step = ("command", result.command) if result.command.exit_code != 0 else ("check", result.check)
        how = "ran out of time" if step.exit_code is None else f"exited with {step.exit_code}"
        return UnitReport(f"failed: the {name} {how}", False)

    def _snapshot(self, scratch: Path) -> _Snapshot:
        """Copy the working tree once, so that an edit during the run reaches no trial.

        The tasks' folders are kept apart, so that a trial costs the same however many tasks there are.
        """
        root, snapshot = self.tree.root, _Snapshot(scratch)
        folders = set(task_folders(self.folder).values()) - {Path.cwd(), *Path.cwd().parents}
        files = {*self.tree.files(), *(path for path in self._layered() if path.is_relative_to(root))}
        of_tasks = {path for path in files if not folders.isdisjoint((path, *path.parents))}
        included = self._matching(self.settings.of(AnchorsSettings).include)
        common = (files - of_tasks).union(path for path in included if path.is_relative_to(root))
        tree.copy_files(root, common, snapshot.common)
        (snapshot.common / Path.cwd().relative_to(root)).mkdir(parents=True, exist_ok=True)
        for name, found in self.tasks.items():
            named = named_files(f"{found.task.command}\n{found.task.check}", found.path, root)
            borrowed = of_tasks.intersection((*named, *self._linked(found)))
            own = list(tree.files_under(found.path.resolve()))
            place = snapshot.own(name) / self._place(found)
            if self._place(found) == Path(os.path.relpath(found.path, root)):
                tree.copy_files(root, own, snapshot.own(name))
            else:
                tree.copy_files(found.path.resolve(), own, place)
            tree.copy_files(root, borrowed - common, snapshot.own(name))
        tree.make_repository(snapshot.common)
        return snapshot

    def _layered(self) -> set[Path]:
        return set(self._matching(glob for globs in self.settings.layers.values() for glob in globs))

    def _linked(self, found: AnchorFolder) -> Iterator[Path]:
        return linked_files(found.path, self.tree.root)

    def _beside_the_tasks(self) -> list[Path]:
        """The other files in `anchors.dir`, such as a conftest.py, which any check may use."""
        if Path.cwd().is_relative_to(self.folder):
            return []
        others = set(self.folder.iterdir()) - set(task_folders(self.folder).values())
        kept = (path for path in others if not path.name.lower().startswith("readme"))
        return [file for path in kept for file in tree.files_under(path)]

    def _matching(self, globs: Iterable[str]) -> list[Path]:
        return [path.parent.resolve() / path.name for glob in globs for path in matching_files(glob)]

    def _place(self, found: AnchorFolder) -> Path:
        """Where a task's folder lies in the copy."""
        inside = found.path.is_relative_to(self.tree.root) and not found.path.is_symlink()
        return found.path.relative_to(self.tree.root) if inside else Path(".anchors", found.path.name)

    def _try(self, children: Children, snapshot: _Snapshot, trial: str, attachments: Attachments) -> Trial:
        name = task_of(trial)
        found = self.tasks[name]
        place = self._place(found)
        with snapshot.fresh_copy(name) as copy:
            repository = shutil.copytree(copy / ".git", copy.with_name("diff.git"))
            start = copy / Path.cwd().relative_to(self.tree.root)
            variables = tree.environment() | {"PWD": str(start), "BENCHSEAL_TASK": str(copy / place)}

            def step(name: str, command: str) -> tuple[Step, str]:
                start.mkdir(parents=True, exist_ok=True)
                began = time.monotonic_ns()
                timeout = found.task.timeout_ms / 1000
                ended = children.run(["/bin/sh", "-c", command], timeout=timeout, cwd=start, env=variables)
                attachments[f"{name}.log"] = log = ended.log.replace(str(copy), ".")
                return Step(ended.exit_code, (time.monotonic_ns() - began) // 10**6), log

            command, log = step("command", found.task.command)
            if command.exit_code is not None and command.exit_code == found.outage_exit_code:
                raise CannotProceed(
                    f"The command of {name} exited with {command.exit_code}, its outage_exit_code, "
                    "so the agent is down and the task was not scored.",
                    f"Its log ends:\n{log[-OUTAGE_LOG_CHARACTERS:].strip()}" if log.strip() else "",
                )
            attachments["changes.diff"], diff_sha256 = tree.changes(repository, copy, LOG_BYTES)
            tree.restore(copy, place, snapshot.own(name) / place)
            return Trial(command, step("check", found.task.check)[0], diff_sha256)


def _find_git() -> str:
    if path := shutil.which("git"):
        return path
    raise CannotProceed("git is not installed.", "Install it with the system's package manager.")
