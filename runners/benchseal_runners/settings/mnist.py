"""The MNIST lessons, or a course of the user's own."""

from typing import Annotated, Literal

import msgspec

from benchseal_runners.settings.section import Section, about

_Seed = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
_Positive = Annotated[int, msgspec.Meta(ge=1, le=10**6)]
_SMOKE = "Setting it makes the claim `smoke`."


class MnistSettings(Section, frozen=True):
    lessons: Annotated[
        tuple[str, ...] | None,
        about(
            "A subset of lenet, mlp, alexnet, vae, gan, diffusion and consistency;"
            " for a course, the paths or globs of some of its scripts."
        ),
    ] = None
    seeds: Annotated[
        tuple[_Seed, ...] | None, about("Unset, they are 41, 42 and 43, or those that a course declares.")
    ] = None
    dataset: Annotated[
        Literal["mnist", "fake"], about("The built-in lessons' data: the pinned MNIST, or generated digits.")
    ] = "mnist"
    device: Annotated[
        Literal["auto", "cpu", "cuda"], about("`auto` is CUDA on a machine that has an NVIDIA GPU.")
    ] = "auto"
    course: Annotated[
        str | None, about("A course.toml, or its folder: your own lessons, in place of the built-in ones.")
    ] = None
    timeout: Annotated[int, about("Seconds that one run of a built-in lesson may take.", ge=1, le=10**6)] = (
        3600
    )
    epochs: Annotated[_Positive | None, about(f"Epochs of every lesson. {_SMOKE}")] = None
    batch_size: Annotated[_Positive | None, about(f"Images in a batch. {_SMOKE}")] = None
    learning_rate: Annotated[
        Annotated[float, msgspec.Meta(gt=0, le=10**6)] | None, about(f"The first learning rate. {_SMOKE}")
    ] = None
    steps: Annotated[
        Annotated[int, msgspec.Meta(ge=1, le=1000)] | None,
        about(f"Noise levels of diffusion and consistency. {_SMOKE}"),
    ] = None
    samples: Annotated[
        Annotated[int, msgspec.Meta(ge=1, le=1024)] | None, about(f"Digits in a grid of samples. {_SMOKE}")
    ] = None
    max_train_batches: Annotated[_Positive | None, about(f"Cut each epoch short. {_SMOKE}")] = None
    max_eval_batches: Annotated[_Positive | None, about(f"Cut each evaluation short. {_SMOKE}")] = None


QUICK: dict[str, object] = {"dataset": "fake", "seeds": [41]}
