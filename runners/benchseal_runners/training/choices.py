"""The settings that every runner of lessons has."""

from typing import Annotated, Literal, Protocol

import msgspec

from benchseal_runners.settings.section import about

Seed = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
DeviceChoice = Annotated[
    Literal["auto", "cpu", "cuda"], about("`auto` is CUDA on a machine that has an NVIDIA GPU.")
]


class Choices(Protocol):
    @property
    def device(self) -> str: ...

    @property
    def seeds(self) -> tuple[int, ...] | None: ...
