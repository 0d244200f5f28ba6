"""The processors on which sandboxes and toolchains run, and all that differs between them."""

import platform
from dataclasses import dataclass
from typing import Literal

from benchseal.errors import CannotProceed


@dataclass(frozen=True)
class Platform:
    name: str
    subdir: Literal["linux-64", "linux-aarch64"]
    """conda-forge's name for it."""
    sysroot: str
    """The folder in which conda-forge's C library for it lies."""


PLATFORMS = {
    "x86_64": Platform("Linux on x86-64", "linux-64", "x86_64-conda-linux-gnu/sysroot"),
    "aarch64": Platform("Linux on aarch64", "linux-aarch64", "aarch64-conda-linux-gnu/sysroot"),
}
"""By `platform.machine()`."""
LOCKED = PLATFORMS["x86_64"]
"""The one for which benchseal brings its locks."""

_WAYS = {
    "Darwin": "Serve the model on the Mac, and run benchseal in a Linux container: see docs/recipes/api.md.",
    "Windows": "Run benchseal in WSL 2 (`wsl --install`).",
}


def this_platform() -> Platform | None:
    return PLATFORMS.get(platform.machine()) if platform.system() == "Linux" else None


def supported_platform() -> str:
    if here := this_platform():
        return here.name
    way = _WAYS.get(platform.system(), "Run this part on such a machine.")
    raise CannotProceed(
        f"Sandboxes need Linux on x86-64 or aarch64; this is {platform.system()} on {platform.machine()}.",
        f"{way} MNIST, courses and `verify` need no sandbox.",
    )
