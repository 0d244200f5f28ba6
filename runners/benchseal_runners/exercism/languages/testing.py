"""One run of a task's tests."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.testbed import TEST_THREADS, TIMEOUT_SECONDS, TestRun
from benchseal_runners.exercism.corpus import Task
from benchseal_runners.exercism.languages.installing import command_for, mounts_for
from benchseal_runners.exercism.languages.table import language_named
from benchseal_runners.sandbox import QUOTA, Sandbox, TaskFolder

_DENIAL = re.compile(
    r"permission denied|function not implemented|\bEACCES\b|\bENOSYS\b|AccessDeniedException|uid not found",
    re.IGNORECASE,
)
"""How the languages report a file, socket, call or account that Landlock keeps from them."""


@dataclass(frozen=True)
class Tested:
    __test__ = False

    run: TestRun
    log: str
    """All that the command printed, up to the sandbox's limit."""
    was_denied: bool = False
    """Whether they failed on something that Landlock denies, and that another sandbox may allow."""


def reference_files(task: Task) -> dict[str, bytes]:
    """Give the official solution, by the paths at which it replaces or joins the stub."""
    return language_named(task.language).reference(task)


def check_task(task: Task) -> None:
    """Refuse, before anything runs, a task that its language's command could never test."""
    needs = language_named(task.language).build_files
    if needs and not any(path in task.files for path in needs):
        raise CannotProceed(f"{task.id} has no {' or '.join(needs)}, which its test command needs.")
    reference_files(task)


@contextmanager
def laid_out(sandbox: Sandbox, task: Task, files: Mapping[str, bytes] | None = None) -> Iterator[TaskFolder]:
    """Make a fresh folder with the task, without what gives its solution away, and write `files` over it."""
    with sandbox.folder(task.name) as folder:
        for path, data in {**task.visible, **(files or {})}.items():
            folder.write(path, data, executable=data.startswith(b"#!"))
        yield folder


def run_tests(
    sandbox: Sandbox, task: Task, folder: TaskFolder, *, timeout: float = TIMEOUT_SECONDS, plain: bool = False
) -> Tested:
    """As upstream does: restore the test files, enable their tests, and run the command. Builds are kept.

    Tests that pass the quota fail, and the folder is put back to the task's files and the solution.
    `plain` leaves out the caches and the hooks that list tests, to show that they change only the time.
    """
    language = language_named(task.language)
    for path in task.tests:
        folder.write(path, language.enable_tests(task.files[path]))
    mounts = mounts_for(sandbox, task)
    script = language.command if plain else f"{language.setup}\n{language.command}"
    with sandbox.folder("report") as report:
        command = command_for(language, script, folder, report, mounts, plain=plain)
        done = sandbox.run(replace(command, threads=TEST_THREADS.get(task.id, 0)), timeout, quota=QUOTA)
        tests = language.inventory(done.text, report)
    if done.over_quota:
        folder.reset()
    run = TestRun(done.exit_code, done.duration_ms, tests, done.over_quota)
    was_denied = sandbox.record.backend == "landlock" and not run.passed and bool(_DENIAL.search(done.text))
    return Tested(run, done.text, was_denied)
