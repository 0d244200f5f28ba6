"""Fetch a language's toolchain and libraries, and build its caches: each once, whole or not at all."""

from collections.abc import Iterable, Mapping
from pathlib import Path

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
from benchseal_runners.host.cache import fill_once
from benchseal_runners.host.conda import open_to_all
from benchseal_runners.sandbox import Command, Mount, Sandbox, TaskFolder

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
            folder.mkdir()
            libraries.fetch(toolchain, folder)
            open_to_all(folder)

        mounts.append(Mount(fill_once(_libraries_folder(language), fetch), LIBRARIES))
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
        local_ipc=language.local_ipc,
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
        key = digest([language.built, content_sha256(seed)])
        name = f"{Path(inside).name}-{key[:12]}"

        def fill(cache: Path) -> None:
            cache.mkdir()
            build(script, inside, seed, cache)
            open_to_all(cache)
            if top:
                cache.chmod(0o555)  # A kit asks whether it may write, and Landlock has no part in the answer.

        if top:
            entry = top / (name if seed else Path(inside).name)
            folder = fill_once(entry, fill, mark=Path(f"{entry}-built"))
        else:
            folder = fill_once(cache_folder() / "toolchains" / f"{language.name}-{name}", fill)
        mounts.append(Mount(folder, inside))

    add("warm.sh", CACHE, {})
    if seed := language.seed(task):
        add("seed.sh", SEEDED, seed)
    return mounts
