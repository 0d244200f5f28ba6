"""This machine's GPUs, as NVIDIA's management library reports them. It takes no GPU memory to ask."""

import platform
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pynvml

DEVICE_FILES = Path("/dev")


@dataclass(frozen=True)
class GpuState:
    """A GPU that shares the system's memory has no figures for that, and one in MIG mode has no load."""

    name: str
    driver: str
    total_mib: int | None
    used_mib: int | None
    load_percent: int | None


def read_gpus() -> list[GpuState]:
    """List the NVIDIA GPUs that answer. Without a working driver there are none."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return []
    gpus = []
    try:
        for index in range(_asked(pynvml.nvmlDeviceGetCount) or 0):
            # A job's control group may close another job's GPU to it.
            with suppress(pynvml.NVMLError):
                gpus.append(_state(pynvml.nvmlDeviceGetHandleByIndex(index)))
    finally:
        _asked(pynvml.nvmlShutdown)
    return gpus


def _asked(question: Callable[..., Any], *arguments: object) -> Any:
    with suppress(pynvml.NVMLError):
        return question(*arguments)
    return None


def _state(handle: object) -> GpuState:
    memory = _asked(pynvml.nvmlDeviceGetMemoryInfo, handle)
    load = _asked(pynvml.nvmlDeviceGetUtilizationRates, handle)
    return GpuState(
        name=pynvml.nvmlDeviceGetName(handle),
        driver=pynvml.nvmlSystemGetDriverVersion(),
        total_mib=memory.total // 2**20 if memory else None,
        used_mib=memory.used // 2**20 if memory else None,
        load_percent=load.gpu if load else None,
    )


def has_nvidia_gpu() -> bool:
    """The driver's files give away a GPU on which the library fails, as it does after a driver update."""
    return bool(read_gpus()) or any(DEVICE_FILES.glob("nvidia[0-9]*"))


def unused_gpu() -> str | None:
    """Say that a GPU of another make is not used, if the machine has one."""
    if (DEVICE_FILES / "kfd").exists():
        make = "AMD"
    elif (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        make = "Apple"
    else:
        return None
    return f"This machine's {make} GPU is not used: benchseal trains only on NVIDIA's."
