"""How many small training runs a machine takes at once, and on which GPU. All of it is pure."""

from collections.abc import Sequence
from dataclasses import dataclass

HOST_MIB_A_CPU_RUN = 1430
HOST_MIB_A_GPU_RUN = 2000
"""It loads CUDA's libraries too."""
GPU_MIB_A_RUN = 1024
"""A lesson allocates under 300 MiB. The rest is for its CUDA context."""


@dataclass(frozen=True)
class Room:
    cores: int
    free_mib: int
    free_gpu_mib: tuple[int, ...] = ()
    """For each GPU; empty to train on the CPU."""


def jobs_that_fit(room: Room) -> int:
    """A run keeps one core busy, on a GPU too. One is tried even where none seems to fit."""
    if not room.free_gpu_mib:
        return max(1, min(room.cores, room.free_mib // HOST_MIB_A_CPU_RUN))
    on_gpus = sum(free // GPU_MIB_A_RUN for free in room.free_gpu_mib)
    return max(1, min(room.cores, room.free_mib // HOST_MIB_A_GPU_RUN, on_gpus))


def jobs_by_gpu(jobs: int, free_gpu_mib: Sequence[int]) -> list[int]:
    """Spread jobs evenly over the GPUs that have room. Any beyond that go where most memory is left."""
    counts = [0] * len(free_gpu_mib)

    def preference(gpu: int) -> tuple[bool, int]:
        left = free_gpu_mib[gpu] - counts[gpu] * GPU_MIB_A_RUN
        is_full = left < GPU_MIB_A_RUN
        return is_full, -left if is_full else counts[gpu]

    for _ in range(jobs):
        counts[min(range(len(counts)), key=preference)] += 1
    return counts
