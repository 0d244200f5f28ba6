"""The weights under transformers: the only module of the check that needs torch."""

import inspect
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2
import torch
import transformers
from transformers.convert_slow_tokenizer import bytes_to_unicode

from benchseal.errors import CannotProceed
from benchseal_runners.authorship.adapting import adapted
from benchseal_runners.authorship.margins import Precision, Step
from benchseal_runners.authorship.replies import TrainedWeights
from benchseal_runners.authorship.scorer import BEST_TOKENS, TODAY
from benchseal_runners.authorship.vocabulary import Vocabulary

BATCH_TOKENS = 512
"""The most tokens in one call of the model, which bounds its memory."""

_ATTENTION = {"full_attention", "sliding_attention", "chunked_attention"}
_EXPERTS = ("num_experts", "num_local_experts", "n_routed_experts")


class LanguageModel:
    """Keeps the keys and values of the last tokens that it read, so a shared prefix is read once."""

    def __init__(self, folder: Path, device: str, dtype: str) -> None:
        """Load safetensors. No pickle is read, and no code from the folder is run."""
        if device == "cuda" and not torch.cuda.is_available():
            raise CannotProceed(
                "CUDA is asked for, but torch finds no GPU that it can use.", "Use --device cpu."
            )
        self.device = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
        quantisation = _quantisation(folder)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
        try:
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder, **options)
            loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(
                folder, dtype=getattr(torch, dtype), output_loading_info=True, use_safetensors=True, **options
            )
            self._model = loaded[0].to(self.device).eval()
        except ImportError:
            raise
        except Exception as error:  # Each reader of a damaged file has errors of its own.
            raise CannotProceed(
                f"transformers cannot load these weights on {self.device}: {str(error).strip()[:500]}",
                "It must know the architecture, since a model's own code is never run. "
                "If memory ran out, try --dtype bfloat16.",
            ) from None
        if loaded[1]["missing_keys"]:
            raise CannotProceed(f"The weights lack the tensor {min(loaded[1]['missing_keys'])}.")
        if not self._tokenizer.chat_template:
            raise CannotProceed("These weights have no chat template, so no request can be put to them.")
        config = self._model.config.get_text_config()
        self.context_tokens: int | None = getattr(config, "max_position_embeddings", None)
        self.precision: Precision = "16-bit"
        ends = self._model.generation_config.eos_token_id
        self._ends = [self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        # In a mixture of experts, rounding can send a token to another expert.
        if quantisation or any(getattr(config, name, None) for name in _EXPERTS):
            self.precision = "unmeasured"
        self.template = str(self._tokenizer.get_chat_template())
        self.start_token: int | None = self._tokenizer.bos_token_id
        self.vocabulary = self._vocabulary()
        self._can_rewind = set(getattr(config, "layer_types", None) or ()) <= _ATTENTION
        self._read: list[int] = []
        self._cache: Any = None
        # Later releases of transformers renamed this argument.
        renamed = "cache" in inspect.signature(self._model.forward).parameters
        self._cache_name = "cache" if renamed else "past_key_values"

    def _vocabulary(self) -> Vocabulary:
        backend = self._tokenizer.backend_tokenizer
        added = backend.get_added_tokens_decoder()
        byte_level = "ByteLevel" in json.dumps(json.loads(backend.to_str())["decoder"])
        letters = {letter: byte for byte, letter in bytes_to_unicode().items()}
        names = backend.get_vocab()
        pieces = [b"\xff"] * (max(names.values()) + 1)
        for name, token in names.items():
            if token in added:
                pieces[token] = name.encode()
            elif byte_level and letters.keys() >= set(name):
                pieces[token] = bytes(map(letters.__getitem__, name))
            elif re.fullmatch("<0x[0-9A-F]{2}>", name):
                pieces[token] = bytes.fromhex(name[3:5])
            else:
                pieces[token] = name.replace("\u2581", " ").encode()
        ends = [token for token in self._ends if token is not None]
        if not ends:
            raise CannotProceed("These weights name no end token.")
        return Vocabulary(pieces, {token for token, entry in added.items() if entry.special}, ends)

    def render(
        self, messages: Sequence[Mapping[str, str]], variables: Mapping[str, object], today: datetime
    ) -> str | None:
        """Put messages through the chat template; None if it refuses them.

        `variables` come from a bundle, so they reach the template only, and never transformers' options.
        """
        options = inspect.signature(self._tokenizer.apply_chat_template).parameters
        given = {name: value for name, value in variables.items() if name not in options}
        try:
            prompt: str = self._tokenizer.apply_chat_template(
                list(messages),
                tokenize=False,
                add_generation_prompt=True,
                chat_template=TODAY.sub(lambda call: json.dumps(today.strftime(call[2])), self.template),
                **given,
            )
        except (jinja2.TemplateError, TypeError, ValueError):
            return None
        return prompt

    def encode(self, text: str) -> list[int]:
        tokens: list[int] = self._tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).ids
        return tokens

    @contextmanager
    def trained(self, weights: TrainedWeights | None) -> Iterator[None]:
        """Use a run's trained weights within this context. Nothing read under other weights is kept."""
        self._rewind(0)
        try:
            with adapted(self._model, weights) if weights else nullcontext():
                yield
        finally:
            self._rewind(0)

    def steps(self, tokens: Sequence[int], start: int) -> list[Step]:
        """Return the step of each token from `start` on. Logits are computed for those positions only."""
        try:
            with torch.inference_mode():
                return self._forward(tokens, start)
        except torch.OutOfMemoryError:
            raise CannotProceed(
                "The GPU ran out of memory.", "Try --dtype bfloat16, or --device cpu."
            ) from None

    def _forward(self, tokens: Sequence[int], start: int) -> list[Step]:
        inputs = list(tokens[:-1])
        shared = min(len(self._read), start - 1)
        self._rewind(next((at for at in range(shared) if self._read[at] != inputs[at]), shared))
        steps = []
        while len(self._read) < len(inputs):
            batch = inputs[len(self._read) :][:BATCH_TOKENS]
            reached = len(self._read) + len(batch)
            wanted = list(tokens[max(start, len(self._read) + 1) : reached + 1])
            output = self._model(
                input_ids=torch.tensor([batch], device=self._model.device),
                use_cache=True,
                logits_to_keep=max(1, len(wanted)),
                **{self._cache_name: self._cache},
            )
            self._cache = output[self._cache_name]
            self._read += batch
            if wanted:
                steps += _steps(output.logits[0, -len(wanted) :], wanted)
        return steps

    def _rewind(self, kept: int) -> None:
        """Forget all but the first tokens. A recurrent layer cannot do that, and starts again."""
        surplus = len(self._read) - kept
        if kept == 0 or (surplus and not self._can_rewind):
            # Made without a configuration, a cache keeps what has left a sliding window.
            self._cache = transformers.DynamicCache() if self._can_rewind else None
            self._read = []
        elif surplus:
            self._cache.crop(-surplus)
            del self._read[kept:]


def _quantisation(folder: Path) -> str | None:
    """Read the method from the file, since transformers forgets it once it has unpacked FP8 weights."""
    try:
        method = str(json.loads((folder / "config.json").read_bytes())["quantization_config"]["quant_method"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
    if method.lower() in ("awq", "gptq"):
        raise CannotProceed(
            f"These weights are packed with {method.upper()}, which needs GPU kernels that the check lacks.",
            "Only runs on safetensors in 16 bits or FP8, or on a GGUF file, can be checked.",
        )
    return method


def _steps(logits: torch.Tensor, tokens: list[int]) -> list[Step]:
    offsets = logits.float().logsumexp(1)
    if not offsets.isfinite().all():
        raise CannotProceed("The model's logits are not finite here.", "Try --dtype float32.")
    best = logits.topk(min(BEST_TOKENS, logits.shape[1]))
    own = logits[range(len(tokens)), tokens] - offsets
    values = best.values - offsets[:, None]
    rows = zip(tokens, own.tolist(), best.indices.tolist(), values.tolist(), offsets.tolist(), strict=True)
    return [
        Step(token, dict(zip(ids, logprobs, strict=True)) | {token: logprob}, (offset,))
        for token, logprob, ids, logprobs, offset in rows
    ]
