"""Environments from conda-forge, installed without root from a lock of names, versions and hashes.

On a platform that has no lock, the same versions are solved on first use, and kept in the cache.
To write a lock: python -m benchseal_runners.host.conda LOCK.json SPEC...
"""

import asyncio
import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.format.records import Record, Sha256, decode, digest, encode_line
from benchseal.locations import cache_folder
from benchseal_runners.host.cache import fill_once
from benchseal_runners.host.needs import Download
from benchseal_runners.host.platforms import LOCKED, Platform, supported_platform, this_platform
from benchseal_runners.host.quotas import cores

CHANNEL = "conda-forge"
GLIBC = "2.34"
"""That of the sandbox's root, against which every lock is solved."""

_INSTALLED = ".installed"


class Package(Record, frozen=True):
    name: str
    version: str
    build: str
    subdir: str
    extension: Literal[".conda", ".tar.bz2"]
    noarch: Literal["python", "generic"] | None
    size: int
    sha256: Sha256


class Lock(Record, frozen=True):
    specs: tuple[str, ...]
    packages: tuple[Package, ...]


def _client() -> Any:
    """Without it, rattler gives up at a server's first 429."""
    from rattler.networking import Client, RetryMiddleware

    return Client([RetryMiddleware(5)])


def open_to_all(folder: Path) -> None:
    """Make a folder readable by every user.

    Under root the sandbox has a user of its own, whom a strict umask would lock out.
    """
    subprocess.run(["chmod", "-R", "a+rX", "--", folder], check=True)


@dataclass(frozen=True)
class Environment:
    lock_path: Path
    inside: str | None = None
    """Where the sandbox mounts it: the prefix written into its files. None if it runs on the host."""

    @cached_property
    def solved_lock(self) -> Path | None:
        """The lock that stands in for `lock_path` on this platform; None where that one holds."""
        here = this_platform()
        if here is None or here == LOCKED:
            return None
        given = decode(self.lock_path.read_bytes(), Lock)
        name = f"{self.name}-{here.subdir}-{digest(given.packages)[:12]}"

        def fill(path: Path) -> None:
            say(f"Solving {self.name} for {here.name}, which has no lock")
            write_lock(path, solve_alike(given, here))

        return fill_once(cache_folder() / "toolchains" / name, fill)

    @cached_property
    def lock(self) -> Lock:
        return decode((self.solved_lock or self.lock_path).read_bytes(), Lock)

    @cached_property
    def sha256(self) -> str:
        return digest(self.lock.packages)

    @property
    def name(self) -> str:
        return self.lock_path.name.partition(".")[0]

    @property
    def folder(self) -> Path:
        return cache_folder() / "toolchains" / f"{self.name}-{digest([self.sha256, self.inside])[:12]}"

    @property
    def installed(self) -> bool:
        return (self.folder / _INSTALLED).exists()

    def version(self, package: str) -> str:
        return next(found.version for found in self.lock.packages if found.name == package)

    def downloads(self) -> list[Download]:
        megabytes = 1 + sum(package.size for package in self.lock.packages) // 10**6
        return [] if self.installed else [Download(f"{self.name}, from {CHANNEL}", megabytes, 5 * megabytes)]

    def install(self, channel: str = CHANNEL) -> Path:
        """Install the locked packages, unless they are there."""

        def fill(folder: Path) -> None:
            supported_platform()
            say(f"Installing {self.name} from {CHANNEL}: {len(self.lock.packages)} packages")
            self._link(channel)
            self._compile_python()
            open_to_all(folder)

        return fill_once(self.folder, fill, mark=self.folder / _INSTALLED)

    def _compile_python(self) -> None:
        """Linking leaves the bytecode stale, and a read-only Python would compile it again at every start."""
        if (python := self.folder / "bin" / "python").exists():
            unused = r"/(tests?|idlelib|lib2to3|tkinter|turtledemo|distutils)/"
            command = [str(python), "-I", "-m", "compileall", "-qq", f"-j{cores()}", "-x", unused, "."]
            subprocess.run(command, cwd=self.folder / "lib", capture_output=True)

    def _link(self, channel: str) -> None:
        import rattler
        from rattler.exceptions import InstallerError

        base = rattler.Channel(channel).base_url
        records = []
        for package in self.lock.packages:
            file = f"{package.name}-{package.version}-{package.build}{package.extension}"
            record = rattler.PackageRecord(
                package.name,
                package.version,
                rattler.BuildString(package.build),
                0,
                package.subdir,
                noarch=package.noarch,
                sha256=bytes.fromhex(package.sha256),
                size=package.size,
            )
            records.append(rattler.RepoDataRecord(record, file, f"{base}{package.subdir}/{file}", base))
        linking = rattler.install(
            records,
            self.folder,
            cache_dir=cache_folder() / "conda-packages",
            client=_client(),
            show_progress=False,
            execute_link_scripts=False,
            alternative_target_prefix=self.inside,
        )
        try:
            asyncio.run(linking)
        except InstallerError as error:
            raise CannotProceed(
                f"{self.name} could not be installed from {CHANNEL}: {error}",
                "Try again; what was fetched is kept. HTTPS_PROXY and SSL_CERT_FILE are honoured.",
            ) from None


def solve_alike(given: Lock, platform: Platform, channel: str = CHANNEL) -> Lock:
    """Solve a lock's specs for another platform, at the locked versions or else at the nearest."""
    from rattler.exceptions import GatewayError, SolverError

    versions = {package.name: package.version for package in given.packages}
    names = [spec.partition("=")[0] for spec in given.specs]

    def solved(specs: Iterable[str]) -> Lock:
        return solve(tuple(spec.replace(LOCKED.subdir, platform.subdir) for spec in specs), platform, channel)

    try:
        with suppress(SolverError):
            return solved(f"{name}=={versions[name]}" for name in names)
        # python=3.10.12 becomes python=3.10, and a spec without a version takes any.
        return solved(re.sub(r"(=\d+\.\d+)\..*", r"\1", spec) for spec in given.specs)
    except (GatewayError, SolverError) as error:
        raise CannotProceed(
            f"{', '.join(names)} could not be solved for {platform.name} from {CHANNEL}: {error}",
            "Check the network, and that your mirror of conda-forge has that platform.",
        ) from None


def solve(specs: tuple[str, ...], platform: Platform = LOCKED, channel: str = CHANNEL) -> Lock:
    import rattler

    system = [("__unix", "0"), ("__linux", "5.14"), ("__glibc", GLIBC)]
    solving = rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_folder() / "conda-index", client=_client()),
        platforms=[platform.subdir, "noarch"],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in system
        ],
    )
    packages = []
    for record in asyncio.run(solving):
        assert record.sha256 and record.size, f"{record.file_name} has no hash, so it cannot be locked"
        packages.append(
            Package(
                name=record.name.normalized,
                version=str(record.version),
                build=str(record.build),
                subdir=record.subdir,
                extension=".conda" if record.file_name.endswith(".conda") else ".tar.bz2",
                noarch="python" if record.noarch.python else "generic" if record.noarch.generic else None,
                size=record.size,
                sha256=record.sha256.hex(),
            )
        )
    return Lock(specs, tuple(sorted(packages, key=lambda package: package.name)))


def write_lock(path: Path, lock: Lock) -> None:
    """One package a line, so that a change reads well in a diff."""
    rows = b",\n".join(b"  " + encode_line(package).strip() for package in lock.packages)
    path.write_bytes(b'{"specs":%s,"packages":[\n%s\n]}\n' % (encode_line(lock.specs).strip(), rows))


if __name__ == "__main__":
    write_lock(Path(sys.argv[1]), solve(tuple(sys.argv[2:])))
