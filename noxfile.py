"""Each session makes an environment and calls the command line. What follows `--` is passed on.

`nox --no-venv` uses the environment that is active, with the torch that it has.
"""

import os
import re
from datetime import datetime
from pathlib import Path

import nox
from nox.command import CommandFailed

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["quick"]
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"

PROJECT = nox.project.load_toml("pyproject.toml")
# Read as text, since benchseal is not installed beside nox.
EXTRAS_OF_RUNNERS = {
    path.parent.name: re.findall(r'extra="(\w+)"', path.read_text(encoding="utf-8"))[0]
    for path in sorted(Path("runners").glob("*/*/settings.py"))
}
WITH_TORCH = ("all", "mnist", "serve", "authorship", "rlvr")
# transformers needs a newer click than benchseal does, so only an install without it reaches that minimum.
LOWEST_TESTS = {
    "all": (
        "tests/bundle",
        "tests/site/test_command.py",
        "tests/whole/test_all.py",
        "tests/whole/test_golden.py",
    ),
    "run,site": (
        "tests/bundle/test_keys.py",
        "tests/whole/test_all.py::test_after_prepare_nothing_is_left_to_fetch",
        "tests/whole/test_encodings.py",
        "tests/whole/test_frozen.py::test_bundles_and_a_signed_replay_render",
        "tests/whole/test_golden.py",
    ),
}


def install(session: nox.Session, extra: str | None = None, *groups: str, bytecode: bool = True) -> None:
    if session.venv_backend == "none":
        return
    wanted = ["-e", f".[{extra}]" if extra else ".", *nox.project.dependency_groups(PROJECT, *groups)]
    # Without bytecode, importing torch takes four times as long.
    variables = {"UV_COMPILE_BYTECODE": str(int(bytecode))}
    if extra in WITH_TORCH and not list(Path(session.virtualenv.location).glob("**/site-packages/torch")):
        session.log(
            "Downloading Python packages first, unless they are cached: about 3 GB with torch's CUDA build, "
            "and well under 1 GB with its CPU build. benchseal then lists its own downloads."
        )
        if session.venv_backend == "uv" and "UV_TORCH_BACKEND" not in os.environ:
            try:
                session.install("--torch-backend=auto", *wanted, env=variables)
            except CommandFailed:
                session.warn("PyTorch's own index is out of reach, so this takes the default (CUDA) build.")
    session.install(*wanted, env=variables)


def benchseal(session: nox.Session, *arguments: str) -> None:
    # After Ctrl-C nox would kill it within a second, before it has stopped its servers and sandboxes.
    with session.chdir(session.invoked_from):
        command = ("python", "-m", "benchseal", *arguments, *session.posargs)
        session.run(*command, interrupt_timeout=None, terminate_timeout=None)


def new_output(session: nox.Session, name: str, *options: str) -> list[str]:
    """A place under out/, unless the user gave one of these options."""
    if any(argument.partition("=")[0] in options for argument in session.posargs):
        return []
    return [options[0], str(Path("out", datetime.now().strftime("%Y-%m-%d-%H%M%S"), name))]


@nox.session
def quick(session: nox.Session) -> None:
    """All four pipelines on built-in samples and a small model; then seal, verify and render."""
    install(session, "all")
    benchseal(session, "all", "--profile", "quick")


@nox.session
def full(session: nox.Session) -> None:
    """All four pipelines on the pinned inputs; then seal, verify and render."""
    install(session, "all")
    benchseal(session, "all", "--profile", "full")


def add_runner(runner: str, extra: str) -> None:
    def run(session: nox.Session) -> None:
        install(session, extra)
        benchseal(session, "run", runner, *new_output(session, "run", "--out"))

    run.__doc__ = f"Run only {runner}, into a run folder."
    nox.session(name=runner)(run)


for runner, extra in EXTRAS_OF_RUNNERS.items():
    add_runner(runner, extra)


@nox.session
def seal(session: nox.Session) -> None:
    """Seal a run folder: -- RUN --key PATH."""
    install(session)
    benchseal(session, "seal", *new_output(session, "bundle.zip", "-o", "--output"))


@nox.session
def verify(session: nox.Session) -> None:
    """Verify a bundle: -- BUNDLE --key PUBLIC."""
    install(session)
    benchseal(session, "verify")


@nox.session
def reproduce(session: nox.Session) -> None:
    """Do a bundle's work again, and compare: -- BUNDLE --key PUBLIC."""
    install(session, "all")
    benchseal(session, "reproduce")


@nox.session
def site(session: nox.Session) -> None:
    """Render bundles: -- BUNDLE... --key PUBLIC."""
    install(session, "site")
    benchseal(session, "site", *new_output(session, "site", "-o", "--output"))


@nox.session
def gate(session: nox.Session) -> None:
    """Check that the lessons claim no more than their evidence allows."""
    install(session, "run")
    benchseal(session, "gate")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests."""
    # The tests write the bytecode of what they import, which is a small part of what is installed.
    install(session, "all", "test", bytecode=False)
    session.run("python", "-m", "pytest", *session.posargs)


@nox.session(venv_backend="uv", reuse_venv=False)
@nox.parametrize("extras", [nox.param("all", id="all"), nox.param("run,site", id="without-torch")])
def lowest(session: nox.Session, extras: str) -> None:
    """Test verify, seal, site and prepare with the lowest versions that pyproject.toml allows."""
    if session.venv_backend != "uv":
        session.error("This session makes its own environment with uv. Run it without --no-venv.")
    session.install("--resolution=lowest-direct", "-e", f".[{extras}]")
    # The tests' own packages would otherwise upgrade some of these.
    scratch = Path(session.create_tmp()).absolute()
    with (scratch / "lowest.txt").open("w") as pins:
        session.run("uv", "pip", "freeze", "--exclude-editable", stdout=pins, stderr=None)
    session.install("-c", pins.name, *nox.project.dependency_groups(PROJECT, "test"))
    # With an empty cache, the installers really run.
    variables = {"BENCHSEAL_CACHE": str(scratch / "cache")}
    session.run("python", "-m", "pytest", *(session.posargs or LOWEST_TESTS[extras]), env=variables)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on everything."""
    if session.venv_backend != "none":
        session.install(*nox.project.dependency_groups(PROJECT, "lint"))
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")


@nox.session
def typecheck(session: nox.Session) -> None:
    """Run strict mypy on the source."""
    install(session, "all", "typecheck", bytecode=False)
    session.run("mypy")


@nox.session
def reference(session: nox.Session) -> None:
    """Write the manual's pages of commands and settings from the source."""
    install(session, "all")
    session.run("python", "docs/write_reference.py")


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual into out/manual. A broken link fails it."""
    install(session, "site")
    build = ("mkdocs", "build", "--strict", "--config-file", "manual.yml")
    session.run("python", "-m", *build, env={"NO_MKDOCS_2_WARNING": "1"})


@nox.session
def benchmark(session: nox.Session) -> None:
    """Measure the figures of docs/figures.md: all benchmarks, or -- NAME [OPTIONS] for one."""
    install(session, "all", "test")
    every = sorted(path.stem for path in Path("benchmarks").glob("[!_]*.py"))
    missed = []
    for name in session.posargs[:1] or every:
        try:
            session.run("python", "-P", f"benchmarks/{name}.py", *session.posargs[1:])
        except CommandFailed:
            missed.append(name)
    if missed:
        session.error(f"Failed, or missed a target: {', '.join(missed)}")
