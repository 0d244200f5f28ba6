"""Explain an error that the user can fix: a full disk, a bad path, or a package of a missing extra."""

import errno
from collections.abc import Collection, Sequence

from benchseal.errors import BenchsealError, CannotProceed, MachineFault

_PACKAGES = {
    "run": (
        "docker",
        "httpx",
        "httpx_sse",
        "landlockpy",
        "psutil",
        "pynvml",
        "pyseccomp",
        "rattler",
        "requests",
        "rich",
        "urllib3",
        "uv",
    ),
    "mnist": ("numpy", "PIL", "safetensors", "torch", "torchvision"),
    "serve": ("accelerate", "fastapi", "huggingface_hub", "transformers", "uvicorn"),
    "authorship": ("gguf", "tokenizers"),
    "rlvr": ("datasets", "peft", "trl"),
    "parquet": ("pyarrow",),
    "dask": ("dask", "distributed"),
    "site": ("jinja2", "markdown", "markupsafe", "material", "matplotlib", "mkdocs"),
}
_INCLUDE_RUN = {"mnist", "serve", "authorship", "rlvr", "dask"}


def explain(error: Exception, arguments: Sequence[str] = ()) -> BenchsealError | None:
    """Put an error that the user can fix into benchseal's words. None means that it is a bug."""
    if isinstance(error, BenchsealError):
        return error
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        cause = f"{place}{error.strerror or error}"
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return MachineFault(cause, "Free some disk space, and try again. A run continues with --resume.")
        return CannotProceed(cause)
    if isinstance(error, ModuleNotFoundError):
        return missing_package(error, arguments)
    return None


def install_advice(extras: Collection[str]) -> str:
    """Say how to install these extras, leaving out one that another includes."""
    wanted = set(extras)
    if wanted & _INCLUDE_RUN:
        wanted.discard("run")
    names = ",".join(sorted(wanted))
    noun = "extra" if len(wanted) == 1 else "extras"
    return f'Install benchseal with its {noun} "{names}"; in a checkout: pip install ".[{names}]"'


def missing_package(error: ModuleNotFoundError, arguments: Sequence[str] = ()) -> CannotProceed | None:
    """Explain a failed import, or return None if no extra has that package.

    With the command line's `arguments`, the advice also covers what the command would go on to miss.
    """
    package = (error.name or "").partition(".")[0]
    extras = {extra for extra, packages in _PACKAGES.items() if package in packages}
    if not extras:
        return None
    if arguments and arguments[0] in ("site", "authorship"):
        # Their libraries include numpy, requests or torch, which would point to other extras.
        extras = {arguments[0]}
    extras |= _needed_later(arguments)
    return CannotProceed(f"This needs the package {package}, which is not installed.", install_advice(extras))


def _needed_later(arguments: Sequence[str]) -> set[str]:
    """Ask the command's own package, which alone can read its settings."""
    from importlib.metadata import entry_points

    extras: set[str] = set()
    for entry in entry_points(group="benchseal.extras"):
        extras |= entry.load()(arguments)
    return extras
