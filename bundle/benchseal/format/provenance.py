"""What a process says of its machine, packages and source. It holds no user name, host name or home path."""

from benchseal.format.records import Count, Instant, Record, Sha256, sha256

NO_DIFF = sha256(b"")


class Gpu(Record, frozen=True):
    name: str
    memory_mib: Count | None
    driver: str


class Machine(Record, frozen=True):
    id: str
    """A one-way hash that tells machines apart without naming them."""
    cpu: str
    cores: Count
    memory_mib: Count
    architecture: str
    os: str
    kernel: str
    gpus: tuple[Gpu, ...]

    def __str__(self) -> str:
        gpus = "".join(f", {gpu.name}" for gpu in self.gpus)
        return f"{self.cpu}, {self.cores} cores, {self.memory_mib / 1024:.0f} GiB{gpus}"


class Repository(Record, frozen=True):
    """The git repository in which the user started benchseal."""

    commit: str
    tree: str
    diff_sha256: Sha256
    """Of `git diff HEAD --binary`."""
    dirty: bool

    def changes(self, digits: int = 64) -> str:
        """What makes it dirty. A diff leaves out the files that git does not track."""
        return "untracked files" if self.diff_sha256 == NO_DIFF else f"diff {self.diff_sha256[:digits]}"


class Process(Record, frozen=True):
    """Stored as `processes/ID.json`, where ID is the start of the file's SHA-256."""

    started: Instant
    machine: Machine
    python: str
    packages: dict[str, str]
    benchseal_version: str
    benchseal_sha256: Sha256
    repository: Repository | None
