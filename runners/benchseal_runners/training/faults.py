"""Tell a fault of the GPU or the disk from a lesson's own, by the exception that ended its process.

Only the text can tell: torch raises a plain `RuntimeError` for many CUDA faults, and some abort the process.
"""

import re
from collections.abc import Iterator

from benchseal.errors import CannotProceed
from benchseal.protocols.mnist.records import Device
from benchseal_runners.host.gpus import read_gpus

# A traceback's last line, perhaps with torchrun's prefix; or what C++ prints before it aborts.
_EXCEPTION = re.compile(r"^(?:\[rank\d+\]: )?((?:[\w.]*(?:Error|Exception)| +what\(\)): .*)", re.MULTILINE)
_CHAINED = re.compile(
    r"^.{0,12}(?:During handling of the above|The above exception was the direct)", re.MULTILINE
)

_CUDA = re.compile(
    r"^[\w.]*\b(?:AcceleratorError|OutOfMemoryError|CudaError|DeferredCudaCallError):"
    r"|\b(?:CUDA|CUDA driver|CUDA runtime|CUDA unknown|cuDNN|cuBLAS|cuFFT|cusolver|NCCL) error\b"
    r"|\bCU(?:BLAS|DNN|SOLVER|SPARSE|RAND)_STATUS_|\bCUDA_ERROR_|CUDA out of memory|Triton Error \[CUDA\]"
    r"|CUDA driver initialization failed|Unexpected error from cudaGetDeviceCount|NVML_SUCCESS"
    r"|No CUDA GPUs are available|Found no NVIDIA driver|NVIDIA driver on your system is too old"
    r"|Unable to find a valid cuDNN algorithm|unable to find an engine to execute"
)
# The last words are those for a GPU in exclusive mode, which takes one process at a time.
_GPU_FULL = re.compile(
    r"CUDA out of memory|CUDA (?:driver |runtime )?error: out of memory|CUDA_ERROR_OUT_OF_MEMORY"
    r"|_STATUS_ALLOC_FAILED|_DEVICE_ALLOCATION_FAILED|busy or unavailable"
)
_NO_GPU = re.compile(r"No CUDA GPUs|no NVIDIA driver|no CUDA-capable device|CUDA_ERROR_NO_DEVICE")
_SCRIPTS_BUG = re.compile(r"device-side assert|invalid device ordinal")
_NO_SPACE = re.compile(r"No space left on device|Disk quota exceeded")

_GPU_ADVICE = "See that `nvidia-smi` works and that the GPU is free, or lower --jobs."


def _last_exceptions(log: str) -> Iterator[str]:
    """The exception that ended the process, and those that led to it. One that was survived is left out."""
    later = None
    for found in reversed(list(_EXCEPTION.finditer(log))):
        if later is not None and not _CHAINED.search(log, found.end(), later):
            return
        yield found[1].strip()
        later = found.start()


def last_error(log: str) -> str | None:
    """Give the first line of the exception that ended the process that wrote `log`."""
    return next(_last_exceptions(log), None)


class GpuFull(CannotProceed):
    """Fewer runs at once may fit."""


def gpu_full(reason: str) -> GpuFull | None:
    """Make the error for a GPU that has no memory left, or return None if `reason` is another fault."""
    if not _GPU_FULL.search(reason):
        return None
    return GpuFull(f"The GPU is full, or another process holds it: {reason}", _full_gpu_advice())


def _full_gpu_advice() -> str:
    in_use = [
        f"GPU {index} has {gpu.used_mib:,} of {gpu.total_mib:,} MiB in use."
        for index, gpu in enumerate(read_gpus())
        if gpu.total_mib
    ]
    fix = (
        "`nvidia-smi` lists the processes on it. Stop them, choose a free GPU with CUDA_VISIBLE_DEVICES,"
        " or lower --jobs."
    )
    return " ".join([*in_use, fix])


def _fault(unit: str, exception: str, next_step: str) -> CannotProceed:
    kind = GpuFull if _GPU_FULL.search(exception) else CannotProceed
    return kind(f"{unit} hit a hardware or disk error, so it was not scored: {exception}", next_step)


def _gpu_advice(exception: str, otherwise: str) -> str:
    return f"The GPU is full. {_full_gpu_advice()}" if _GPU_FULL.search(exception) else otherwise


def refuse_machine_faults(unit: str, log: str, own_script_on: Device | None = None) -> None:
    """Raise `CannotProceed` if a CUDA fault or a full disk ended the failed process that wrote `log`.

    `own_script_on` is the device of a course's script, which may have bugs that a built-in lesson has not:
    an index out of range in a kernel, or asking for a GPU that the run does not give it.
    """
    exceptions = list(_last_exceptions(log))
    more = ""
    if own_script_on:
        more = " If only this lesson fails, fix it or leave it out of `lessons`, and use a new --out."
        for exception in exceptions:
            if _SCRIPTS_BUG.search(exception) or (own_script_on == "cpu" and _NO_GPU.search(exception)):
                return
    for exception in exceptions:
        if _CUDA.search(exception):
            raise _fault(unit, exception, _gpu_advice(exception, _GPU_ADVICE) + more)
        if _NO_SPACE.search(exception):
            raise _fault(unit, exception, "Free some space; `df -h` and `df -i` show what is left.")


def refuse_cuda_fault(unit: str, error: Exception) -> None:
    """Raise `CannotProceed` if an exception of this process is a CUDA fault."""
    exception = f"{type(error).__name__}: {error}".partition("\n")[0]
    if _CUDA.search(exception):
        raise _fault(
            unit, exception, _gpu_advice(exception, "Free the GPU, or set mnist.device=cpu.")
        ) from None
