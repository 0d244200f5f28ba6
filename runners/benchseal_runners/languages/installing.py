"""Fetch a language's toolchain and libraries, and build its caches: each once, whole or not at all."""

from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from benchseal.cli.output import say
from benchseal.errors import CannotProceed
from benchseal.files import file_sha256
from benchseal.locations import cache_folder
from benchseal.protocols.testbed import Toolchain
from benchseal.records import digest, sha256
from benchseal_runners.conda import open_to_all
from benchseal_runners.corpus import Task
from benchseal_runners.languages.language import CACHE, LIBRARIES, REPORT, Language
from benchseal_runners.languages.table import language_named
from benchseal_runners.runner import Download
from benchseal_runners.sandbox import Command, Mount, Sandbox, TaskFolder
from benchseal_runners.sandbox.folder import remove_tree

WARM_SECONDS = 1800


def toolchains(names: Iterable[str]) -> tuple[Toolchain, ...]:
    """Read from the locks; nothing needs to be installed."""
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
    """After this, the tasks' tests need no network."""
    for task in tasks:
        cache_for(sandbox, task)


def _once(folder: Path, fill: Callable[[Path], None]) -> Path:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                partial = folder.with_suffix(".partial")
                remove_tree(partial)
                partial.mkdir()
                fill(partial)
                open_to_all(partial)
                partial.rename(folder)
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
    cache: Mount,
    report: TaskFolder,
    *,
    plain: bool = False,
) -> Command:
    path = f"{language.environment.inside}/bin:/usr/bin"
    return Command(
        ("bash", "-c", script),
        folder,
        mounts=(*_installed(language), cache, Mount(report.path, REPORT, writable=True)),
        env={"PATH": path, **language.variables, **({} if plain else language.tuning)},
    )


def cache_for(sandbox: Sandbox, task: Task) -> Path:
    """No solution is present while a cache is built, and every test gets it read-only."""
    language = language_named(task.language)
    seed = language.seed(task)

    def warm(cache: Path) -> None:
        _installed(language)
        say(f"Building a cache for {language.name}, which later runs will reuse")
        with sandbox.folder("warm") as folder, sandbox.folder("report") as report:
            for path, data in language.kit.items():
                TaskFolder(cache, CACHE).write(path, data, executable=data.startswith(b"#!"))
            for path, data in seed.items():
                folder.write(path, data)
            command = command_for(language, f"{CACHE}/warm.sh", folder, Mount(cache, CACHE, True), report)
            done = sandbox.run(command, WARM_SECONDS)
        if done.exit_code != 0:
            raise CannotProceed(
                f"The cache for {language.name} could not be built:\n{done.text[-2000:]}",
                f"See that {cache_folder()} has room, and try again.",
            )

    key = digest([language.toolchain, {path: sha256(data) for path, data in seed.items()}])
    folder = _once(cache_folder() / "toolchains" / f"{language.name}-cache-{key[:12]}", warm)
    _installed(language)
    return folder
