"""Choose the CPU or CUDA, and share out the GPUs. An unusable GPU is never passed over in silence."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.protocols.mnist.records import Device
from benchseal_runners.host.children import Children
from benchseal_runners.host.provenance import this_machine
from benchseal_runners.training.faults import gpu_full, last_error

VISIBLE = "CUDA_VISIBLE_DEVICES"
DRIVER_FILES = Path("/dev")

_CPU_SETTING = "mnist.device=cpu (course.device for `run course`)"
_MARK = "usable GPU: "
# A build that lacks kernels for a GPU still calls it available, so one is run on each.
_PROBE = f"""
import torch
torch.cuda.init()
for index in range(torch.cuda.device_count()):
    torch.ones(1, device="cuda:%d" % index).add(1).item()
    print("{_MARK}" + torch.cuda.get_device_name(index))
"""


def _has_gpu() -> bool:
    """The driver's files give away a GPU on which nvidia-smi fails, as it does after a driver update."""
    return bool(this_machine().gpus) or any(DRIVER_FILES.glob("nvidia[0-9]*"))


def _is_hidden() -> bool:
    return os.environ.get(VISIBLE) in ("", "-1")


def chosen_device(wanted: str) -> Device:
    is_cuda = wanted == "cuda" or (wanted == "auto" and _has_gpu() and not _is_hidden())
    return "cuda" if is_cuda else "cpu"


def unusable(reason: str, setting: str = _CPU_SETTING) -> CannotProceed:
    """Make the error for a GPU that cannot be used, with the fix that fits this machine."""
    otherwise = f"To train on the CPU, set {setting}; a run that has results then needs a new --out."
    if _is_hidden():
        return CannotProceed(f"CUDA is asked for, but {VISIBLE} hides every GPU.", f"Unset it. {otherwise}")
    if full := gpu_full(reason):
        return CannotProceed(full.cause, f"{full.next_step} {otherwise}")
    if not _has_gpu():
        return CannotProceed(
            f"CUDA is asked for, but no NVIDIA GPU was found ({reason}).",
            f"Install the driver until nvidia-smi lists one; start a container with --gpus all. {otherwise}",
        )
    return CannotProceed(
        f"This machine has an NVIDIA GPU, but torch cannot use it: {reason}",
        "Install a torch build for this GPU and for the CUDA version that nvidia-smi shows"
        f" (https://pytorch.org/get-started/locally/), or leave that GPU out of {VISIBLE}. {otherwise}",
    )


def usable_gpus(python: str, setting: str = _CPU_SETTING) -> tuple[str, ...]:
    """Name the GPUs that torch can use. A subprocess checks, so that this one holds no GPU memory."""
    with Children() as children:
        ended = children.run([python, "-c", _PROBE], timeout=300)
    lines = [line for line in ended.log.splitlines() if line.strip()]
    names = tuple(line.removeprefix(_MARK) for line in lines if line.startswith(_MARK))
    if ended.exit_code is None:
        raise unusable("it gave no answer in five minutes", setting)
    if ended.exit_code or not names:
        raise unusable(last_error(ended.log) or (lines[-1] if lines else "it sees none"), setting)
    return names


class GpuShares:
    """Gives each training run the least busy GPU. A CPU run sees no GPU at all."""

    def __init__(self, count: int) -> None:
        listed = os.environ[VISIBLE].split(",") if os.environ.get(VISIBLE) else list(map(str, range(count)))
        self._runs = dict.fromkeys([name.strip() for name in listed[:count]] or [""], 0)
        self._lock = threading.Lock()

    @contextmanager
    def environment(self) -> Iterator[dict[str, str]]:
        with self._lock:
            gpu = min(self._runs, key=self._runs.__getitem__)
            self._runs[gpu] += 1
        try:
            yield {**os.environ, VISIBLE: gpu, "PYTHONUNBUFFERED": "1"}
        finally:
            with self._lock:
                self._runs[gpu] -= 1
