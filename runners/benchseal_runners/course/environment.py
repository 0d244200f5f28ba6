"""Make a course's Python environment again with uv: from its lock, or else from the recorded packages."""

import os
import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.protocols.course import Attempt
from benchseal_runners.course.software import software_on
from benchseal_runners.host.children import Children, Ended

_OWN_ENVIRONMENT = "Make an environment yourself, and name it: --set course.interpreter=PYTHON"
_NAME = re.compile(r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?")
_VERSION = re.compile(r"(\d[0-9A-Za-z.!]*)(?:\+[\w.]+)?")
"""A build's label, as in `2.9.0+cu128`, is dropped: it names the publisher's hardware."""


@dataclass(frozen=True)
class Requirements:
    """What a run's records say of its interpreter. No name here can be an option, a path or an address."""

    python: str | None
    """Such as `3.12`."""
    versions: dict[str, str]
    """Of every package that came from an index."""
    imported: tuple[str, ...]
    """Those of them that a script imported. The rest only fix the versions of what these depend on."""
    local: tuple[str, ...]
    """The imported packages that came from no index."""

    def pins(self, names: Collection[str]) -> list[str]:
        return [f"{name}=={self.versions[name]}" for name in names]


def recorded_requirements(attempts: Sequence[Attempt]) -> Requirements:
    versions: dict[str, str] = {}
    imported: set[str] = set()
    local: set[str] = set()
    python = None
    for attempt in attempts:
        python = re.match(r"3\.\d\d?\b", attempt.python or "") or python
        if attempt.software:
            versions |= attempt.software.packages
            imported.update(attempt.software.imported)
            local.update(attempt.software.local)
    public = {}
    for name, version in versions.items():
        release = _VERSION.fullmatch(version)
        if release and _NAME.fullmatch(name) and name not in local:
            public[name] = release[1]
    return Requirements(
        python[0] if python else None,
        public,
        tuple(sorted(imported & public.keys())),
        tuple(sorted(imported & local)),
    )


def make_environment(folder: Path, wanted: Requirements, lock: Path | None, root: Path) -> None:
    """Make a virtual environment in `folder`. `root` is the course's folder, which may be a package."""
    python = folder / "bin/python"
    say("course: making its environment with uv.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    if (
        not python.exists()
        and _uv(folder, "venv", "--python", wanted.python or sys.executable, folder).exit_code
    ):
        say(f"course: Python {wanted.python} is not available, so it runs with benchseal's own.")
        _require(_uv(folder, "venv", "--python", sys.executable, folder))
    if lock and lock.name == "uv.lock":
        _require(_uv(folder, "sync", "--frozen", "--python", python, "--project", lock.parent))
    elif lock:
        _require(_uv(folder, "pip", "install", "--python", python, "--directory", lock.parent, "-r", lock))

    # A lock may leave out an extra that the publisher had installed.
    installed = software_on([str(path) for path in folder.glob("lib/*/site-packages")], ()).packages
    missing: list[str | Path] = [*wanted.pins([name for name in wanted.imported if name not in installed])]
    if not installed.keys() >= set(wanted.local):
        if not any((root / name).exists() for name in ("pyproject.toml", "setup.py")):
            raise CannotProceed(
                f"It needs packages from no index: {', '.join(wanted.local)}.", _OWN_ENVIRONMENT
            )
        missing += ["--editable", root]
    if missing:
        constraints = folder / "constraints.txt"
        constraints.write_text("\n".join(wanted.pins(wanted.versions.keys() - installed.keys())))
        _require(_uv(folder, "pip", "install", "--python", python, "-c", constraints, *missing))


def _uv(folder: Path, *arguments: str | Path) -> Ended:
    from uv import find_uv_bin

    # uv renamed the variable for the system's certificates, and both names are in use.
    variables = {
        "UV_NATIVE_TLS": "1",
        "UV_SYSTEM_CERTS": "1",
        **os.environ,
        "UV_PROJECT_ENVIRONMENT": str(folder),
    }
    with Children() as children:
        return children.run(
            [find_uv_bin(), *map(str, arguments)], timeout=None, cwd=folder.parent, env=variables
        )


def _require(ended: Ended) -> None:
    if ended.exit_code:
        raise CannotProceed(
            f"uv could not make the course's environment:\n{ended.log.strip()[-2000:]}",
            _OWN_ENVIRONMENT,
        )
