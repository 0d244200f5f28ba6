"""What the built-in lessons and a user's course do alike: choose a device, stage the runs, list failures."""

import sys
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.format.evidence import Evidence
from benchseal.protocols import protocol_named
from benchseal.protocols.mnist.conditions import FAILING
from benchseal.protocols.mnist.records import LOG, Device
from benchseal_runners.api import Check, Runner, Stage
from benchseal_runners.host.gpus import unused_gpu
from benchseal_runners.training.capacity import jobs_by_gpu
from benchseal_runners.training.choices import Choices
from benchseal_runners.training.device import GpuShares, UsableGpu, chosen_device, usable_gpus


class TrainingRunner(Runner):
    @property
    @abstractmethod
    def chosen(self) -> Choices:
        """This runner's table of settings."""

    @property
    def python(self) -> str:
        """The interpreter that trains."""
        return sys.executable

    @cached_property
    def device(self) -> Device:
        return chosen_device(self.chosen.device)

    @property
    def where(self) -> str:
        return "CUDA" if self.device == "cuda" else "the CPU only"

    @cached_property
    def gpus(self) -> tuple[UsableGpu, ...]:
        return usable_gpus(self.python)

    @property
    def chosen_seeds(self) -> tuple[int, ...] | None:
        seeds = self.chosen.seeds
        if seeds is not None and len(set(seeds)) < len(seeds):
            raise CannotProceed(f"{self.name}.seeds names a seed twice: {list(seeds)}.", "Name each once.")
        return seeds and tuple(sorted(seeds))

    def checks(self) -> Iterable[Check]:
        return (Check("training device", self._device_found),)

    def _device_found(self) -> str:
        if self.device == "cpu":
            return self.where
        if self.settings.dask.scheduler:
            return "CUDA on the Dask workers"
        return ", ".join(gpu.name for gpu in self.gpus)

    def stage(self, units: tuple[str, ...], unasked_jobs: int) -> Stage:
        resources = {"GPU": 1} if self.device == "cuda" else {}
        jobs = self.settings.jobs or unasked_jobs
        return Stage(f"on {self.where}", units, jobs, portable=True, resources=resources)

    def gpu_shares(self, device: Device, jobs: int | None = None) -> GpuShares:
        """`device` is the plan's, since `auto` may mean another one on a Dask worker.

        With `jobs`, that many runs are shared out by each GPU's free memory.
        """
        if device == "cpu":
            notice = f"{self.name}: training on the CPU only. These results say nothing about a GPU."
            say(" ".join(filter(None, [notice, unused_gpu()])))
            return GpuShares(0)
        limits = jobs_by_gpu(jobs, [gpu.free_mib for gpu in self.gpus]) if jobs else []
        return GpuShares(len(self.gpus), limits)

    def failures(self, evidence: Evidence[Any, Any, Any]) -> Iterator[str]:
        for item in protocol_named(self.protocol).summarise(evidence).lacks:
            if item.condition in FAILING:
                yield f"{item}; see {evidence.attachment_path(evidence.units[item.unit], LOG)}"
