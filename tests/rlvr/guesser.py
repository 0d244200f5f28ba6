"""A Llama of two layers that is built, not trained, to keep to the format.

After the prefill it guesses a digit, and mostly closes the answer. To any other prompt it writes `PROGRAM`.
Its layers are random, so the digit depends on the prompt, and training changes it.
"""

import string

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import bytes_to_unicode

from tests.authorship.tiny_model import TEMPLATE

PROGRAM = "```python\ndef f(x):\n    return 2 * x\n```"
_END, _CLOSE, _DIGITS = "<|end|>", "</answer>", tuple("2345")
_FOLLOWS = (
    (("t",), {PROGRAM: 4.0}),
    ((">",), dict.fromkeys(_DIGITS, 4.0)),
    (_DIGITS, {_CLOSE: 4.0, "2": 3.5}),
    ((_CLOSE, PROGRAM), {_END: 4.0}),
)
"""Tokens, with the weight of each that may come next. The chat template ends in `assistant`."""


def write_guesser(folder):
    names = [_END, "<|start|>", *(bytes_to_unicode()[byte] for byte in string.printable[:-3].encode())]
    backend = Tokenizer(models.BPE({name: token for token, name in enumerate(names)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(names[:2])
    backend.add_tokens([_CLOSE, PROGRAM])
    names += [_CLOSE, PROGRAM]
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=len(names),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.1,
        bos_token_id=None,
        eos_token_id=0,
    )
    model = LlamaForCausalLM(config)
    with torch.no_grad():
        model.lm_head.weight[:, : len(_FOLLOWS)] = 0
        model.lm_head.weight[[names.index(digit) for digit in _DIGITS]] *= 4
        for axis, (tokens, following) in enumerate(_FOLLOWS):
            model.model.embed_tokens.weight[[names.index(name) for name in tokens], axis] = 6
            for name, weight in following.items():
                model.lm_head.weight[names.index(name), axis] = weight
    model.save_pretrained(folder)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=_END, chat_template=TEMPLATE)
    tokenizer.save_pretrained(folder)
