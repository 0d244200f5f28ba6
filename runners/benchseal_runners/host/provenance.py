"""Collect what this process can say of its machine, packages and source."""

import platform
import re
import shutil
import subprocess
import time
from functools import cache
from importlib.metadata import distributions, version
from importlib.util import find_spec
from pathlib import Path

from benchseal.format.files import file_sha256
from benchseal.format.provenance import Gpu, Machine, Process, Repository
from benchseal.format.records import digest, sha256
from benchseal_runners.host.gpus import read_gpus
from benchseal_runners.host.quotas import cores, memory_mib

PACKAGES = ("benchseal", "benchseal_runners", "benchseal_site")


_EPOCH_NS = time.time_ns() - time.monotonic_ns()


def now() -> int:
    """Give the time in milliseconds since 1970.

    It is monotonic within a process, so that setting the clock cannot make records contradict each other.
    """
    return (_EPOCH_NS + time.monotonic_ns()) // 10**6


def _system_file(path: str) -> str:
    return Path(path).read_text(errors="replace") if Path(path).is_file() else ""


def _output(*command: str) -> bytes | None:
    if shutil.which(command[0]) is None:
        return None
    try:
        return subprocess.run(command, capture_output=True, check=True, timeout=60).stdout
    except subprocess.SubprocessError:
        return None


@cache
def this_machine() -> Machine:
    cpu = re.search(r"^model name\s*: (.+)$", _system_file("/proc/cpuinfo"), re.MULTILINE)
    system = re.search(r'^PRETTY_NAME="?([^"\n]+)', _system_file("/etc/os-release"), re.MULTILINE)
    # The random ids keep a guessed host name from being confirmed by its hash.
    unguessable = _system_file("/etc/machine-id").strip() or _system_file("/proc/sys/kernel/random/boot_id")
    return Machine(
        id=digest(["benchseal", unguessable, platform.node()])[:16],
        cpu=cpu[1] if cpu else platform.processor() or platform.machine(),
        cores=cores(),
        memory_mib=memory_mib(),
        architecture=platform.machine(),
        os=system[1] if system else platform.system(),
        kernel=platform.release(),
        gpus=tuple(Gpu(gpu.name, gpu.total_mib, gpu.driver) for gpu in read_gpus()),
    )


@cache
def code_sha256() -> str:
    """The hash of every file of the three packages, from where they are imported."""
    hashes = {}
    for package in PACKAGES:
        spec = find_spec(package)
        assert spec and spec.origin
        root = Path(spec.origin).parent
        for path in root.rglob("*"):
            if path.is_file() and "__pycache__" not in path.relative_to(root).parts:
                hashes[f"{package}/{path.relative_to(root).as_posix()}"] = file_sha256(path)
    return digest(hashes)


def repository(folder: Path = Path()) -> Repository | None:
    """The git repository of a folder, if it has a commit."""
    git = ("git", "-C", str(folder))
    ids = _output(*git, "rev-parse", "HEAD", "HEAD^{tree}")
    diff = _output(*git, "diff", "HEAD", "--binary", "--no-ext-diff", "--no-color")
    if ids is None or diff is None:
        return None
    commit, tree = ids.decode().split()
    changes = _output(*git, "--no-optional-locks", "status", "--porcelain")
    return Repository(commit, tree, sha256(diff), dirty=bool(changes))


def this_process() -> Process:
    # Each use of a distribution's `name` or `version` would read and parse its metadata again.
    described = [found.metadata for found in distributions()]
    installed = {found["Name"].lower(): found["Version"] for found in reversed(described) if "Name" in found}
    return Process(
        started=now(),
        machine=this_machine(),
        python=platform.python_version(),
        packages=dict(sorted(installed.items())),
        benchseal_version=version("benchseal"),
        benchseal_sha256=code_sha256(),
        repository=repository(),
    )
