"""What the built-in lessons and a user's course do alike: choose a device, stage the runs, list failures."""

import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from benchseal.cli.output import say
from benchseal.errors import CannotProceed
from benchseal.evidence import Evidence
from benchseal.protocols import protocol_named
from benchseal.protocols.mnist.conditions import FAILING
from benchseal.protocols.mnist.records import LOG, Budget, Device
from benchseal_runners.mnist.device import GpuShares, chosen_device, usable_gpus
from benchseal_runners.runner import Check, Runner, Stage


class TrainingRunner(Runner):
    name = "mnist"

    @property
    def python(self) -> str:
        """The interpreter that trains."""
        return sys.executable

    @cached_property
    def device(self) -> Device:
        return chosen_device(self.settings.mnist.device)

    @property
    def where(self) -> str:
        return "CUDA" if self.device == "cuda" else "the CPU only"

    @cached_property
    def gpus(self) -> tuple[str, ...]:
        return usable_gpus(self.python)

    @property
    def overrides(self) -> dict[str, int | float]:
        chosen = {name: getattr(self.settings.mnist, name) for name in Budget.__struct_fields__}
        return {name: value for name, value in chosen.items() if value is not None}

    @property
    def chosen_seeds(self) -> tuple[int, ...] | None:
        seeds = self.settings.mnist.seeds
        if seeds is not None and len(set(seeds)) < len(seeds):
            raise CannotProceed(f"mnist.seeds names a seed twice: {list(seeds)}.", "Name each once.")
        return seeds and tuple(sorted(seeds))

    def checks(self) -> Iterable[Check]:
        return (Check("training device", self._device_found),)

    def _device_found(self) -> str:
        if self.device == "cpu":
            return self.where
        return "CUDA on the Dask workers" if self.settings.dask.scheduler else ", ".join(self.gpus)

    def stage(self, units: tuple[str, ...], unasked_jobs: int) -> Stage:
        resources = {"GPU": 1} if self.device == "cuda" else {}
        jobs = self.settings.jobs or unasked_jobs
        return Stage(f"on {self.where}", units, jobs, portable=True, resources=resources)

    def gpu_shares(self, device: Device) -> GpuShares:
        """`device` is the plan's, since `auto` may mean another one on a Dask worker."""
        if device == "cpu":
            say("mnist: training on the CPU only. These results say nothing about a GPU.")
        return GpuShares(len(self.gpus) if device == "cuda" else 0)

    def failures(self, evidence: Evidence[Any, Any, Any]) -> Iterator[str]:
        for lack in protocol_named(self.protocol).summarise(evidence).lacks:
            if lack.condition in FAILING:
                yield f"{lack}; see {evidence.attachment_path(evidence.units[lack.unit], LOG)}"
