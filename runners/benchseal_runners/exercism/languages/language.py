"""All that differs between languages, as one row of data.

In the sandbox a language has these folders, of which a test can write only to the last:

/opt/benchseal/NAME        the toolchain, from `locks/NAME.lock.json`
/opt/benchseal/libraries   its npm packages, crates or jars
/opt/benchseal/cache       the files of `kits/NAME/`, and what `warm.sh` among them built
/opt/benchseal/seeded      what `seed.sh` among them built from the task's build files
/report                    where the test tool lists its tests
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from benchseal.errors import CannotProceed
from benchseal.format.files import file_sha256
from benchseal.format.records import digest, sha256
from benchseal.protocols.shared.testbed import TestInventory, Toolchain
from benchseal_runners.exercism.corpus import Task
from benchseal_runners.exercism.corpus.task import CONFIG, read_files
from benchseal_runners.exercism.languages.inventory import from_report
from benchseal_runners.host.conda import Environment
from benchseal_runners.sandbox import TaskFolder

LOCKS = Path(__file__).with_name("locks")
LIBRARIES = "/opt/benchseal/libraries"
CACHE = "/opt/benchseal/cache"
SEEDED = "/opt/benchseal/seeded"
REPORT = "/report"


@dataclass(frozen=True)
class Libraries:
    lock: Path
    fetch: Callable[[Path, Path], None]
    """Given the toolchain's folder, fills an empty folder with what the lock names, checked by hash."""
    versions: Callable[[], Mapping[str, str]]
    megabytes: int


def files_among(task: Task, *paths: str) -> dict[str, bytes]:
    return {path: task.files[path] for path in paths if path in task.files}


def by_suffix(task: Task) -> dict[str, bytes]:
    """Each example replaces the solution file of its name, or else the only one with its suffix."""
    placed = {}
    for example in map(PurePosixPath, task.examples):
        alike = [path for path in task.solution if PurePosixPath(path).suffix == example.suffix]
        named = [path for path in alike if PurePosixPath(path).name == example.name]
        if len(places := named or alike) != 1 or places[0] in placed:
            raise CannotProceed(
                f"{task.id}: {CONFIG} does not show which solution file {example} stands for.",
                "Give the example the name of that file.",
            )
        placed[places[0]] = task.files[str(example)]
    return placed


@dataclass(frozen=True)
class Language:
    name: str
    command: str
    """Upstream's test command, for bash."""
    tools: Mapping[str, str]
    """The conda package of each tool whose version is recorded."""
    seconds: int
    """What a typical task takes, used when no time has been measured."""
    build_files: tuple[str, ...] = ()
    """A task must have one of these."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """What the command needs in order to work at all."""
    tuning: Mapping[str, str] = field(default_factory=dict)
    """Variables that turn on the caches and the list of tests. They change nothing that is printed."""
    setup: str = ":"
    """A silent command that goes with `tuning`, such as one that makes a private view of a cache."""
    local_ipc: bool = False
    """As in the sandbox's `Command`."""
    libraries: Libraries | None = None
    reference: Callable[[Task], dict[str, bytes]] = by_suffix
    enable_tests: Callable[[bytes], bytes] = bytes
    """What upstream does to a test file before it runs."""
    inventory: Callable[[str, TaskFolder], TestInventory] = from_report
    """From the command's output and the report folder."""
    seed: Callable[[Task], Mapping[str, bytes]] = lambda task: {}
    """The build files from which `seed.sh` makes a cache. Only tasks with the same ones share it."""
    faster_than: Mapping[str, str] = field(default_factory=dict)
    """The hash of a kit that differs from a released one in speed alone, and that one's hash.

    Runs record the latter, so those of both releases resume and compare. Any further edit ends that.
    """

    @cached_property
    def environment(self) -> Environment:
        return Environment(LOCKS / f"{self.name}.lock.json", inside=f"/opt/benchseal/{self.name}")

    @cached_property
    def kit(self) -> dict[str, bytes]:
        return read_files(Path(__file__).with_name("kits") / self.name)

    @cached_property
    def toolchain(self) -> Toolchain:
        """What a run records."""
        built = self.built.lock_sha256
        return replace(self.built, lock_sha256=self.faster_than.get(built, built))

    @cached_property
    def built(self) -> Toolchain:
        """Its hash covers all that decides how a test runs: packages, libraries, command and kit."""
        versions = {tool: self.environment.version(package) for tool, package in self.tools.items()}
        parts = [
            self.environment.sha256,
            self.libraries and file_sha256(self.libraries.lock),
            [self.command, self.variables, self.tuning, self.setup],
            {path: sha256(data) for path, data in self.kit.items()},
        ]
        return Toolchain(
            self.name, {**versions, **(self.libraries.versions() if self.libraries else {})}, digest(parts)
        )
