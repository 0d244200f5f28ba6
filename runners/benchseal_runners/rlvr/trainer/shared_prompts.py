"""Read a prompt once for all of its rollouts.

TRL gives each rollout a row of its own, in generation and in the loss. Where prompts are longer than replies,
most of a step is then spent on copies. The results and gradients here are the same, apart from rounding.
"""

import inspect
from typing import Any

import torch
from transformers import DynamicCache, DynamicLayer

LEAST_SAVING = 0.25
"""A second call of the model costs more than sharing fewer of the tokens would save."""

_EXPERTS = ("num_experts", "num_local_experts", "n_routed_experts")


def best_cut(rows: list[list[int]]) -> tuple[int, list[int]]:
    """Find the length of prefix whose sharing saves the most tokens.

    Returns it with, for each row, the first row that has the same prefix. It is 0 if too little is saved.
    """
    firsts = [0] * len(rows)
    most, best = LEAST_SAVING * len(rows) * len(rows[0]), (0, firsts)
    for cut, column in enumerate(list(zip(*rows, strict=True))[:-1], 1):
        seen: dict[tuple[int, int], int] = {}
        firsts = [seen.setdefault(key, row) for row, key in enumerate(zip(firsts, column, strict=True))]
        saved = (len(rows) - len(seen)) * cut
        if saved > most:
            most, best = saved, (cut, firsts)
    return best


def _can_share(model: Any) -> bool:
    """Other layers than plain attention keep a state or a window, and a router's loss counts every row."""
    config = model.config
    if config.get_text_config() is not config or any(getattr(config, name, None) for name in _EXPERTS):
        return False
    if not {"cache", "position_ids"} <= inspect.signature(model.base_model.forward).parameters.keys():
        return False
    return {type(layer) for layer in DynamicCache(config=config).layers} == {DynamicLayer}


def share_prompts(model: Any) -> None:
    """Make a causal model read each shared prefix of a batch once, if its architecture allows that."""
    if not _can_share(model):
        return
    config, decoder = model.config, model.base_model
    plain = decoder.forward

    def forward(input_ids: Any = None, **given: Any) -> Any:
        mask, cache = given.get("attention_mask"), given.get("cache")
        is_first_pass = cache is None or cache.get_seq_length() == 0
        if input_ids is None or not is_first_pass or not (mask is None or getattr(mask, "ndim", 0) == 2):
            return plain(input_ids, **given)
        mask = torch.ones_like(input_ids) if mask is None else mask
        cut, firsts = best_cut(input_ids.masked_fill(mask == 0, -1).tolist())
        if not cut:
            return plain(input_ids, **given)
        distinct, copies = torch.unique(torch.tensor(firsts, device=input_ids.device), return_inverse=True)
        positions = given.get("position_ids")
        if positions is None:
            positions = torch.arange(input_ids.shape[1], device=input_ids.device)
        positions = positions.expand_as(input_ids)
        cache = DynamicCache(config=config) if cache is None else cache
        given |= {"cache": cache, "use_cache": True}
        shared = {"attention_mask": mask[distinct, :cut], "position_ids": positions[distinct, :cut]}
        head = plain(input_ids[distinct, :cut], **(given | shared))
        cache.reorder_cache(copies)
        own = {"attention_mask": mask, "position_ids": positions[:, cut:]}
        tail = plain(input_ids[:, cut:], **(given | own))
        tail.last_hidden_state = torch.cat([head.last_hidden_state[copies], tail.last_hidden_state], dim=1)
        return tail

    decoder.forward = forward
