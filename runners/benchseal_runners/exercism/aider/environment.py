"""Aider in an environment of its own, which a sandbox mounts, and upstream's two benchmark prompts.

To write the lock again:
echo aider-chat==0.86.2 | uv pip compile - --python-version 3.10.12 --python-platform linux \
    --generate-hashes --no-header --no-annotate -o aider.lock.txt
"""

import ast
import dataclasses
import os
import subprocess
import tarfile
import tempfile
import tomllib
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import distributions
from pathlib import Path
from typing import ClassVar

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.format.files import file_sha256
from benchseal.format.records import digest
from benchseal.locations import cache_folder
from benchseal_runners.api import Download
from benchseal_runners.host.cache import fill_once
from benchseal_runners.host.conda import Environment, open_to_all
from benchseal_runners.host.downloads import PinnedFile, fetch_pinned, find_pinned
from benchseal_runners.sandbox import Command, Mount, TaskFolder

PINNED = "aider-chat==0.86.2"

_LOCKS = Path(__file__).parent
_PYTHON = Environment(_LOCKS / "aider-python.lock.json", inside="/opt/benchseal/aider-python")
_PACKAGES = "/opt/benchseal/aider"
_INSTALLED = ".installed"

_SOURCE = PinnedFile(
    "aider_chat-0.86.2.tar.gz", "f38a9d322f5609f0c13af82d50c6a11170185b3fdf26956e4a7e89ba19819159", ()
)
_PROMPTS = "aider_chat-0.86.2/benchmark/prompts.py"

_VARIABLES = {
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
}
_IMPORTS = "import aider.coders, litellm, openai.resources, flake8.main.cli, flake8.plugins.pycodestyle"


def _run(command: list[str | Path], failure: str, env: dict[str, str], stdin: str = "") -> str:
    # In a folder of its own, so that the settings and modules of the user's project play no part.
    with tempfile.TemporaryDirectory() as empty:
        done = subprocess.run(
            command, input=stdin, capture_output=True, text=True, cwd=empty, env={"HOME": empty, **env}
        )
    if done.returncode:
        raise CannotProceed(
            f"{failure}:\n{done.stderr.strip()[-2000:]}",
            "Check polyglot.aider and the network. UV_DEFAULT_INDEX, HTTPS_PROXY and SSL_CERT_FILE apply.",
        )
    return done.stdout


def _uv_pip(action: str, *arguments: str | Path, failure: str, stdin: str = "") -> str:
    from uv import find_uv_bin

    python = _PYTHON.install() / "bin/python"
    shared: list[str | Path] = ["--python", python, "--cache-dir", cache_folder() / "pip-packages"]
    # uv renamed this variable, and both names are in use.
    env = {"UV_NATIVE_TLS": "1", "UV_SYSTEM_CERTS": "1", **os.environ}
    return _run([find_uv_bin(), "pip", action, *shared, *arguments], failure, env, stdin)


def _source_sha256(package: Path) -> str:
    """Of the code alone: `_version.py` is written by the build, and tells how the source was fetched."""
    files = (path for path in package.rglob("*.py") if path.name != "_version.py")
    return digest({path.relative_to(package).as_posix(): file_sha256(path) for path in files})


@dataclass(frozen=True)
class AiderEnvironment:
    requirement: str = PINNED
    python: ClassVar[Environment] = _PYTHON

    @cached_property
    def _local(self) -> Path | None:
        path = Path(self.requirement).expanduser()
        return path.resolve() if os.path.exists(path) else None  # noqa: PTH110 (a URL can be too long)

    @cached_property
    def folder(self) -> Path:
        """A checkout or a wheel on this machine is installed anew whenever its code changes."""
        if self._local:
            source = (
                file_sha256(self._local) if self._local.is_file() else _source_sha256(self._local / "aider")
            )
        else:
            source = file_sha256(_LOCKS / "aider.lock.txt")
        return cache_folder() / "aider" / digest([self.requirement, source, _PYTHON.sha256])[:12]

    @property
    def installed(self) -> bool:
        return (self.folder / _INSTALLED).exists()

    def downloads(self) -> list[Download]:
        return [*_PYTHON.downloads(), *([] if self.installed else [Download("Aider", 130, 600)])]

    def install(self) -> None:
        """Install Aider, unless it is there. An interrupted install is redone from the fetched packages."""
        python = _PYTHON.install() / "bin/python"
        fill_once(self.folder, partial(self._fill, python), mark=self.folder / _INSTALLED)

    def _fill(self, python: Path, folder: Path) -> None:
        say("Installing Aider")
        wanted: list[str | Path] = ["--refresh-package", "aider-chat", "--", self._local or self.requirement]
        if self.requirement == PINNED:
            wanted = ["--require-hashes", "--no-deps", "--requirement", _LOCKS / "aider.lock.txt"]
        _uv_pip("install", "--target", folder, *wanted, failure="Aider could not be installed")
        # The sandbox cannot write bytecode, and one import compiles no more than is used.
        variables = {**_VARIABLES, "PATH": os.defpath, "PYTHONPATH": str(folder)}
        _run([python, "-s", "-c", _IMPORTS], "What was installed is no Aider that can be used", variables)
        open_to_all(folder)

    def packages(self) -> dict[str, str]:
        """The version of Python, and of all that is installed."""
        described = [item.metadata for item in distributions(path=[str(self.folder)])]
        found = {item["Name"].lower(): item["Version"] for item in described}
        return {"python": _PYTHON.version("python"), **dict(sorted(found.items()))}

    def source_sha256(self) -> str:
        return _source_sha256(self.folder / "aider")

    def command(self, folder: TaskFolder, *arguments: str) -> Command:
        """Aider's Python with these arguments, for a sandbox. It needs no network."""
        assert _PYTHON.inside
        return Command(
            (f"{_PYTHON.inside}/bin/python", "-s", "-B", *arguments),
            folder,
            mounts=(Mount(_PYTHON.folder, _PYTHON.inside), Mount(self.folder, _PACKAGES)),
            env={**_VARIABLES, "PYTHONPATH": _PACKAGES},
        )


def prompt_downloads() -> list[Download]:
    return [] if find_pinned(_SOURCE) else [Download("Aider's source, for its benchmark prompts", 2, 2)]


def upstream_prompts() -> dict[str, str]:
    """Read the strings of Aider's `benchmark/prompts.py`, by name, without running it.

    Only the source distribution has that file.
    """
    archive = find_pinned(_SOURCE)
    if archive is None:
        # The package index that uv is set up for says where the file lies.
        options = ("-", "--no-deps", "--format", "pylock.toml")
        lock = _uv_pip("compile", *options, failure="Aider's source could not be found", stdin=PINNED)
        urls = [package["sdist"]["url"] for package in tomllib.loads(lock)["packages"] if "sdist" in package]
        archive = fetch_pinned(dataclasses.replace(_SOURCE, urls=tuple(urls)))
    with tarfile.open(archive) as source:
        # By its name, the member would be found only after unpacking the whole archive.
        member = source.extractfile(next(item for item in source if item.name == _PROMPTS))
        assert member
        statements = ast.parse(member.read()).body
    return {
        ast.unparse(statement.targets[0]): ast.literal_eval(statement.value)
        for statement in statements
        if isinstance(statement, ast.Assign)
    }
