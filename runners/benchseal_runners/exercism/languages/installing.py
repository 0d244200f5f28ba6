"""Fetch a language's toolchain and libraries, and build its caches: each once, whole or not at all."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from filelock import FileLock

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.format.files import file_sha256
from benchseal.format.records import digest
from benchseal.locations import cache_folder
from benchseal.protocols.shared.testbed import LOOPBACK_LANGUAGES, Toolchain
from benchseal_runners.api import Download
from benchseal_runners.exercism.corpus import Task
from benchseal_runners.exercism.corpus.task import content_sha256
from benchseal_runners.exercism.languages.language import CACHE, LIBRARIES, REPORT, SEEDED, Language
from benchseal_runners.exercism.languages.relocating import relocated_kit, relocated_mounts
from benchseal_runners.exercism.languages.table import language_named
from benchseal_runners.host.conda import open_to_all
from benchseal_runners.sandbox import Command, Mount, Sandbox, TaskFolder
from benchseal_runners.sandbox.folder import remove_tree

WARM_SECONDS = 1800


def toolchains(names: Iterable[str]) -> tuple[Toolchain, ...]:
    """Describe these languages' toolchains from their locks. Nothing needs to be installed."""
    return tuple(language_named(name).toolchain for name in sorted(set(names)))


def language_downloads(names: Iterable[str]) -> list[Download]:
    found = []
    for language in map(language_named, sorted(set(names))):
        found += language.environment.downloads()
        if language.libraries and not _libraries_folder(language).exists():
            size = language.libraries.megabytes
            found.append(Download(f"the libraries for {language.name}", size, 6 * size))
    return found


def prepare_languages(sandbox: Sandbox, tasks: Iterable[Task]) -> None:
    """Install all that these tasks' tests need, so that they run without a network."""
    for task in tasks:
        mounts_for(sandbox, task)


def _once(folder: Path, fill: Callable[[Path], None]) -> Path:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                unfinished = folder.with_suffix(".partial")
                remove_tree(unfinished)
                unfinished.mkdir()
                fill(unfinished)
                open_to_all(unfinished)
                unfinished.rename(folder)
    return folder


def _once_in_place(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Like `_once`, for a cache into which its real path is written, so that it cannot be renamed."""

    def refill(_mark: Path) -> None:
        remove_tree(folder)
        folder.mkdir()
        fill(folder)
        open_to_all(folder)
        folder.chmod(0o555)  # A kit asks whether it may write, and Landlock has no part in the answer.

    _once(folder.with_name(f"{folder.name}-built"), refill)
    return folder


def _libraries_folder(language: Language) -> Path:
    assert language.libraries
    name = f"{language.name}-libraries-{file_sha256(language.libraries.lock)[:12]}"
    return cache_folder() / "toolchains" / name


def _installed(language: Language) -> list[Mount]:
    toolchain = language.environment.install()
    mounts = [Mount(toolchain, str(language.environment.inside))]
    if libraries := language.libraries:

        def fetch(folder: Path) -> None:
            say(f"Fetching the libraries for {language.name}")
            libraries.fetch(toolchain, folder)

        mounts.append(Mount(_once(_libraries_folder(language), fetch), LIBRARIES))
    return mounts


def command_for(
    language: Language,
    script: str,
    folder: TaskFolder,
    report: TaskFolder,
    mounts: Iterable[Mount],
    *,
    plain: bool = False,
) -> Command:
    variables = {"PATH": f"{language.environment.inside}/bin:/usr/bin", **language.variables}
    return Command(
        ("bash", "-c", script),
        folder,
        mounts=(*mounts, Mount(report.path, REPORT, writable=True)),
        env=variables if plain else {**variables, **language.tuning},
        loopback=language.name in LOOPBACK_LANGUAGES,
    )


def mounts_for(sandbox: Sandbox, task: Task) -> list[Mount]:
    """Give the read-only mounts that a task's tests need, and install or build any that is missing.

    No solution is present while a cache is built.
    """
    language = language_named(task.language)
    mounts = _installed(language)
    top = None
    if sandbox.relocates:
        top, mounts = relocated_mounts(language, mounts)

    def build(script: str, inside: str, seed: Mapping[str, bytes], cache: Path) -> None:
        if inside == CACHE:
            for path, data in (relocated_kit(language, top) if top else language.kit).items():
                TaskFolder(cache, CACHE).write(path, data, executable=data.startswith(b"#!"))
        if script not in language.kit:
            return
        say(f"Building a cache for {task.id if seed else language.name}, which later runs will reuse")
        with sandbox.folder("warm") as folder, sandbox.folder("report") as report:
            for path, data in seed.items():
                folder.write(path, data)
            writable = [*mounts, Mount(cache, inside, writable=True)]
            done = sandbox.run(
                command_for(language, f"{CACHE}/{script}", folder, report, writable), WARM_SECONDS
            )
        if done.exit_code != 0:
            raise CannotProceed(
                f"A cache for {language.name} could not be built:\n{done.text[-2000:]}",
                f"See that {cache_folder()} has room, and try again.",
            )

    def add(script: str, inside: str, seed: Mapping[str, bytes]) -> None:
        key = digest([language.toolchain, content_sha256(seed)])
        name, fill = f"{Path(inside).name}-{key[:12]}", partial(build, script, inside, seed)
        if top:
            folder = _once_in_place(top / (name if seed else Path(inside).name), fill)
        else:
            folder = _once(cache_folder() / "toolchains" / f"{language.name}-{name}", fill)
        mounts.append(Mount(folder, inside))

    add("warm.sh", CACHE, {})
    if seed := language.seed(task):
        add("seed.sh", SEEDED, seed)
    return mounts
