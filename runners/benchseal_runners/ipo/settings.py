"""The IPO pipeline."""

from typing import Annotated, Literal, Self

from msgspec.structs import replace

from benchseal_runners.api import RunnerKind
from benchseal_runners.settings import Settings
from benchseal_runners.settings.model import SamplingSeed, Temperature
from benchseal_runners.settings.section import Section, about


class IpoSettings(Section, frozen=True):
    may_change = ("problems", "ids", "programs", "answers", "split")

    problems: Annotated[
        str,
        about(
            "`mbpp`, `mbpp-sanitized`, `mbpp-plus`, `humaneval`, the built-in `samples`,"
            " or a file in the format of one of them."
        ),
    ] = "mbpp"
    ids: Annotated[
        tuple[int | str, ...] | None, about("A subset of the problems, such as `Mbpp/2` or `2`.")
    ] = None
    programs: Annotated[
        str, about("`reference`, `model` to have the model write them, or a file of samples.")
    ] = "reference"
    seed: Annotated[
        int, about("Sets the synthetic inputs, the hidden pairs and the sample of tasks.", ge=0, lt=2**32)
    ] = 0
    synthetic: Annotated[int, about("Inputs to synthesise for each problem.", ge=0, le=100)] = 8
    tasks_per_kind: Annotated[int, about("The most tasks of each kind from one problem.", ge=1, le=100)] = 3
    answers: Annotated[
        int, about("How many tasks to ask the model, if one is configured.", ge=0, le=100_000)
    ] = 150
    split: Annotated[
        Literal["all", "train", "test"],
        about("Where the tasks put to the model come from. `test` is the held-out tenth of the problems."),
    ] = "all"
    max_tokens: Annotated[int, about("The longest reply that the model may give.", ge=1, le=10**6)] = 2048
    temperature: Temperature = 0
    sampling_seed: SamplingSeed = 0

    def for_repeat(self, repeat: int) -> Self:
        return replace(self, sampling_seed=self.sampling_seed + repeat - 1) if self.temperature else self


def _needs(settings: Settings, _only_to_prepare: bool) -> set[str]:
    ipo = settings.of(IpoSettings)
    return {"serve"} if settings.model.serve and (ipo.answers or ipo.programs == "model") else set()


KIND = RunnerKind(
    IpoSettings,
    "benchseal_runners.ipo.runner:IpoRunner",
    replayer="benchseal_runners.ipo.replay:replayer",
    extra="serve",
    order=40,
    in_sweep=True,
    needs=_needs,
    quick={"problems": "samples", "answers": 3, "max_tokens": 48},
)
