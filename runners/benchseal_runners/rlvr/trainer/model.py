"""Load the base model with a round's weights, save them, and turn prompts into the model's text."""

from pathlib import Path
from typing import Any

import torch
import transformers
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import load_file, load_model, save_file, save_model

from benchseal.errors import CannotProceed
from benchseal_runners.model.prefill import left_to_write
from benchseal_runners.rlvr.messages import Prompt, Setup
from benchseal_runners.rlvr.trainer.shared_prompts import share_prompts

_OFFLINE: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


class BaseModel:
    """The model's folder. Training and evaluation both go through `rendered`, so their prompts match."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._training = setup, setup.spec.training
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
            setup.base, padding_side="left", **_OFFLINE
        )
        if not self.tokenizer.chat_template:
            raise CannotProceed("The model has no chat template. Use its instruction-tuned version.")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        adds_start = self.tokenizer("")["input_ids"][:1] == [self.tokenizer.bos_token_id]
        self._added_start = self.tokenizer.bos_token if adds_start else ""

    def opening(self, prompt: Prompt) -> str:
        """Give the chat up to the reply, less a start token that the tokenizer adds by itself."""
        message = {"role": "user", "content": prompt.text}
        chat: str = self.tokenizer.apply_chat_template([message], tokenize=False, add_generation_prompt=True)
        return chat.removeprefix(self._added_start)

    def rendered(self, prompt: Prompt) -> str:
        """Give the text from which the model goes on."""
        opening = self.opening(prompt)
        return opening + left_to_write(opening, prompt.prefill)

    def load(self, weights: str | None, seed: int | None = None) -> Any:
        """Load the model with trained weights, if any. A `seed` readies it for training."""
        dtype = getattr(torch, self._setup.spec.dtype)
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(
            self._setup.base, dtype=dtype, use_safetensors=True, **_OFFLINE
        )
        listed = model.generation_config.eos_token_id
        ends = [self.tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])]
        # A model's own defaults, such as a repetition penalty, would otherwise apply unrecorded.
        model.generation_config = transformers.GenerationConfig(
            eos_token_id=[end for end in dict.fromkeys(ends) if end is not None],
            pad_token_id=self.tokenizer.pad_token_id,
        )
        if seed is None or not self._setup.activation_checkpointing:
            share_prompts(model)
        if not self._training.lora_rank:
            if weights:
                load_model(model, weights)
            return model
        if weights is None and seed is None:
            return model
        transformers.set_seed(seed or 0)
        adapter = LoraConfig(
            task_type="CAUSAL_LM",
            r=self._training.lora_rank,
            lora_alpha=self._training.lora_alpha,
            target_modules=list(self._training.lora_modules) or "all-linear",
        )
        model = get_peft_model(model, adapter)
        if weights:
            set_peft_model_state_dict(model, load_file(weights))
        return model

    def save(self, model: Any, folder: Path) -> None:
        """Write what was trained. An adapter gets its configuration too, so that PEFT can load the folder."""
        file = str(folder / self._training.weights_file)
        if not self._training.lora_rank:
            save_model(model, file, {"format": "pt"})
            return
        save_file(get_peft_model_state_dict(model, save_embedding_layers=False), file, {"format": "pt"})
        adapter = model.peft_config["default"]
        adapter.base_model_name_or_path = self._setup.spec.model.name
        adapter.target_modules = sorted(adapter.target_modules)
        adapter.save_pretrained(str(folder))
