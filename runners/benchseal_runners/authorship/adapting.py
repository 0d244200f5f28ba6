"""Put a bundle's trained weights on the base model for a while: a LoRA adapter, or all weights.

The adapter is applied here, from its tensors alone, so that no configuration in a bundle is ever followed.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from safetensors import SafetensorError
from safetensors.torch import load

from benchseal.errors import CannotProceed
from benchseal_runners.authorship.replies import TrainedWeights

_LORA = re.compile(r"base_model\.model\.(.+)\.lora_[AB]\.weight")


def _add_product(
    down: torch.Tensor, up: torch.Tensor, _: object, inputs: tuple[torch.Tensor], output: torch.Tensor
) -> torch.Tensor:
    return output + (inputs[0].float() @ down.T @ up.T).to(output.dtype)


def _add_adapter(
    model: torch.nn.Module, tensors: Mapping[str, torch.Tensor], scale: float, undo: ExitStack
) -> None:
    for layer in {found[1] if (found := _LORA.fullmatch(name)) else name for name in tensors}:
        weight = model.get_parameter(f"{layer}.weight")
        down, up = (
            tensors[f"base_model.model.{layer}.lora_{half}.weight"].to(weight.device).float() for half in "AB"
        )
        # GPT-2 stores its linear layers transposed.
        is_linear = isinstance(model.get_submodule(layer), torch.nn.Linear)
        if (up @ down).shape != (weight if is_linear else weight.T).shape:
            raise ValueError(f"{layer} has another shape")
        undo.callback(
            model.get_submodule(layer).register_forward_hook(partial(_add_product, down, scale * up)).remove
        )


def _replace_weights(model: torch.nn.Module, tensors: Mapping[str, torch.Tensor], undo: ExitStack) -> None:
    state = model.state_dict()
    for name, tensor in tensors.items():
        if state[name].shape != tensor.shape:
            raise ValueError(f"{name} has another shape")
        undo.callback(state[name].copy_, state[name].to("cpu", copy=True))
        state[name].copy_(tensor)


@contextmanager
def adapted(model: torch.nn.Module, trained: TrainedWeights) -> Iterator[None]:
    """Raise `CannotProceed` if the weights are damaged, or are not for this model."""
    with ExitStack() as undo:
        try:
            tensors = load(trained.safetensors)
            if trained.lora_scale is None:
                _replace_weights(model, tensors, undo)
            else:
                _add_adapter(model, tensors, trained.lora_scale, undo)
        except (SafetensorError, AttributeError, KeyError, RuntimeError, ValueError) as error:
            raise CannotProceed(
                f"the sealed trained weights do not fit the base model: {str(error)[:200]}"
            ) from None
        yield
