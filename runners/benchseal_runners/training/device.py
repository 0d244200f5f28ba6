"""Choose the CPU or CUDA, and share out the GPUs. An unusable GPU is never passed over in silence."""

import os
import re
import shutil
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.protocols.mnist.records import Device
from benchseal_runners.host.children import Children
from benchseal_runners.host.gpus import has_nvidia_gpu, unused_gpu
from benchseal_runners.training.faults import GpuFull, gpu_full, last_error

T = TypeVar("T")

VISIBLE = "CUDA_VISIBLE_DEVICES"

_CPU_SETTING = "mnist.device=cpu (course.device for `run course`)"
_MARK = "usable GPU: "
# A build that lacks kernels for a GPU still calls it available, so one is run on each.
_PROBE = f"""
import torch
if torch.version.hip:
    raise RuntimeError("this torch is built for AMD's ROCm")
torch.cuda.init()
for index in range(torch.cuda.device_count()):
    torch.ones(1, device="cuda:%d" % index).add(1).item()
    print("{_MARK}%d %s" % (torch.cuda.mem_get_info(index)[0] // 2**20, torch.cuda.get_device_name(index)))
"""


@dataclass(frozen=True)
class UsableGpu:
    name: str
    free_mib: int
    """As CUDA sees it, which holds for a slice of a GPU and for shared memory too."""


def _is_hidden() -> bool:
    return os.environ.get(VISIBLE) in ("", "-1")


def chosen_device(wanted: str) -> Device:
    is_cuda = wanted == "cuda" or (wanted == "auto" and has_nvidia_gpu() and not _is_hidden())
    return "cuda" if is_cuda else "cpu"


def unusable(reason: str, setting: str = _CPU_SETTING) -> CannotProceed:
    """Make the error for a GPU that cannot be used, with the fix that fits this machine."""
    otherwise = f"To train on the CPU, set {setting}; a run that has results then needs a new --out."
    if _is_hidden():
        return CannotProceed(f"CUDA is asked for, but {VISIBLE} hides every GPU.", f"Unset it. {otherwise}")
    if full := gpu_full(reason):
        return CannotProceed(full.cause, f"{full.next_step} {otherwise}")
    if not has_nvidia_gpu():
        if unused := unused_gpu():
            return CannotProceed(f"CUDA is asked for, but there is no NVIDIA GPU. {unused}", otherwise)
        return CannotProceed(
            f"CUDA is asked for, but no NVIDIA GPU was found ({reason}).",
            f"Install the driver until nvidia-smi lists one; start a container with --gpus all. {otherwise}",
        )
    return CannotProceed(
        f"This machine has an NVIDIA GPU, but torch cannot use it: {reason}",
        "Install a torch build for this GPU and for the CUDA version that nvidia-smi shows"
        f" (https://pytorch.org/get-started/locally/), or leave that GPU out of {VISIBLE}. {otherwise}",
    )


def usable_gpus(python: str, setting: str = _CPU_SETTING) -> tuple[UsableGpu, ...]:
    """List the GPUs that torch can use. A subprocess checks, so that this one holds no GPU memory."""
    with Children() as children:
        ended = children.run([python, "-c", _PROBE], timeout=300)
    lines = [line for line in ended.log.splitlines() if line.strip()]
    listed = re.findall(rf"^{_MARK}(\d+) (.*)", ended.log, re.MULTILINE)
    if ended.exit_code is None:
        raise unusable("it gave no answer in five minutes", setting)
    if ended.exit_code or not listed:
        raise unusable(last_error(ended.log) or (lines[-1] if lines else "it sees none"), setting)
    return tuple(UsableGpu(name, int(free_mib)) for free_mib, name in listed)


def check_triton_can_compile() -> str:
    """On CUDA, Triton builds an extension of Python for each kernel."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if not compiler or not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise CannotProceed(
            "Training on CUDA needs a C compiler and Python's headers.", "`apt install gcc python3-dev`"
        )
    return compiler


def visible_gpus(count: int) -> list[str]:
    """Name the first GPUs of this process as a child's CUDA_VISIBLE_DEVICES must."""
    listed = os.environ[VISIBLE].split(",") if os.environ.get(VISIBLE) else list(map(str, range(count)))
    return [name.strip() for name in listed[:count]]


class GpuShares:
    """Gives each training run the least busy GPU. A CPU run sees no GPU at all."""

    def __init__(self, count: int, limits: Sequence[int] = ()) -> None:
        """With `limits`, each GPU takes at most so many runs at once, and further ones wait."""
        self._runs = dict.fromkeys(visible_gpus(count) or [""], 0)
        self._limits = dict.fromkeys(self._runs, sys.maxsize) | dict(zip(self._runs, limits, strict=False))
        self._changed = threading.Condition()

    def _with_room(self) -> list[str]:
        return [gpu for gpu, runs in self._runs.items() if runs < self._limits[gpu]]

    @contextmanager
    def _turn(self) -> Iterator[tuple[dict[str, str], int]]:
        """Give a run's environment, and the most runs that its GPU can have while it lasts."""
        with self._changed:
            gpu = min(self._changed.wait_for(self._with_room), key=self._runs.__getitem__)
            self._runs[gpu] += 1
            limit = self._limits[gpu]
        try:
            yield {**os.environ, VISIBLE: gpu, "PYTHONUNBUFFERED": "1"}, limit
        finally:
            with self._changed:
                self._runs[gpu] -= 1
                self._changed.notify_all()

    @contextmanager
    def environment(self) -> Iterator[dict[str, str]]:
        with self._turn() as (environment, _):
            yield environment

    def run(self, unit: str, train: Callable[[dict[str, str]], T]) -> T:
        """Train. While that finds the GPU full, halve the GPU's runs and try again, the last time alone."""
        while True:
            with self._turn() as (environment, limit):
                try:
                    return train(environment)
                except GpuFull:
                    if limit == 1:
                        raise
                    gpu = environment[VISIBLE]
                    with self._changed:
                        fewer = self._limits[gpu] = min(self._limits[gpu], limit // 2)
                    say(f"{unit} found GPU {gpu} full, and is tried again with at most {fewer} at once.")
