"""The MNIST lessons."""

from typing import Annotated, Literal

import msgspec

from benchseal.protocols.mnist.records import Budget
from benchseal_runners.api import RunnerKind
from benchseal_runners.settings import Settings
from benchseal_runners.settings.section import Section, about
from benchseal_runners.training.choices import DeviceChoice, Seed

_Positive = Annotated[int, msgspec.Meta(ge=1, le=10**6)]
_SMOKE = "Setting it makes the claim `smoke`."


class MnistSettings(Section, frozen=True):
    may_change = ("lessons", "seeds", "device")

    lessons: Annotated[
        tuple[str, ...] | None, about("A subset of lenet, mlp, alexnet, vae, gan, diffusion and consistency.")
    ] = None
    seeds: Annotated[
        tuple[Seed, ...] | None,
        about("The training seeds. By default 41, 42 and 43."),
    ] = None
    dataset: Annotated[Literal["mnist", "fake"], about("The pinned MNIST, or generated digits.")] = "mnist"
    device: DeviceChoice = "auto"
    timeout: Annotated[int, about("Seconds that one run of a lesson may take.", ge=1, le=10**6)] = 3600
    epochs: Annotated[_Positive | None, about(f"Epochs of every lesson. {_SMOKE}")] = None
    batch_size: Annotated[_Positive | None, about(f"Images in a batch. {_SMOKE}")] = None
    learning_rate: Annotated[
        Annotated[float, msgspec.Meta(gt=0, le=10**6)] | None, about(f"The initial learning rate. {_SMOKE}")
    ] = None
    steps: Annotated[
        Annotated[int, msgspec.Meta(ge=1, le=1000)] | None,
        about(f"Noise levels of diffusion and consistency. {_SMOKE}"),
    ] = None
    samples: Annotated[
        Annotated[int, msgspec.Meta(ge=1, le=1024)] | None, about(f"Digits in a grid of samples. {_SMOKE}")
    ] = None
    max_train_batches: Annotated[
        _Positive | None, about(f"Stop each epoch after this many batches. {_SMOKE}")
    ] = None
    max_eval_batches: Annotated[
        _Positive | None, about(f"Stop each evaluation after this many batches. {_SMOKE}")
    ] = None

    @property
    def overrides(self) -> dict[str, int | float]:
        """The parts of a lesson's budget that are set."""
        chosen = {name: getattr(self, name) for name in Budget.__struct_fields__}
        return {name: value for name, value in chosen.items() if value is not None}


def _needs(settings: Settings, only_to_prepare: bool) -> set[str]:
    """`prepare` trains nothing, but generates the fake digits with numpy."""
    mnist = settings.of(MnistSettings)
    return set() if only_to_prepare and mnist.dataset != "fake" else {"mnist"}


KIND = RunnerKind(
    MnistSettings,
    "benchseal_runners.mnist.runner:LessonsRunner",
    replayer="benchseal_runners.mnist.replay:replayer",
    extra="mnist",
    order=30,
    needs=_needs,
    replay_extra="mnist",
    quick={"dataset": "fake", "seeds": [41]},
)
