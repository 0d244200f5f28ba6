"""A Llama of two layers with random weights. It writes nonsense, often not split as its tokenizer would."""

import itertools
import string

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import bytes_to_unicode

TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>{% endfor %}"
    "<|start|>assistant\n"
)


class TinyModel:
    def __init__(self, folder, seed=0, template=TEMPLATE):
        self.folder = folder
        letters = [bytes_to_unicode()[byte] for byte in (string.printable[:-3]).encode()]
        merges = list(itertools.product("abcdefgh", repeat=2))
        names = ["<|end|>", "<|start|>", *letters, *map("".join, merges)]
        backend = Tokenizer(models.BPE({name: token for token, name in enumerate(names)}, merges))
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
        backend.add_special_tokens(names[:2])
        self.tokenizer = PreTrainedTokenizerFast(
            tokenizer_object=backend, eos_token="<|end|>", chat_template=template
        )
        torch.manual_seed(seed)
        config = LlamaConfig(
            vocab_size=len(names),
            hidden_size=32,
            intermediate_size=64,
            num_hidden_layers=2,
            num_attention_heads=2,
            max_position_embeddings=32768,
            initializer_range=0.3,
            bos_token_id=None,
            eos_token_id=0,
        )
        self.model = LlamaForCausalLM(config).eval()
        with torch.no_grad():
            self.model.lm_head.weight *= 8
            # It writes letters and pairs of them, so that nothing in a reply reads like a redaction.
            self.model.lm_head.weight[[not name.isalnum() for name in names]] = 0
            self.model.lm_head.weight[0].normal_(0, 1.5)
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def respond(self, messages, tokens=24, **options):
        """What a server would send, from transformers' own greedy search."""
        prompt = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        counted = prompt["input_ids"].shape[1]
        inputs = {"input_ids": prompt["input_ids"], "attention_mask": prompt["attention_mask"]}
        written = self.model.generate(**inputs, max_new_tokens=tokens, pad_token_id=0, **options)[0, counted:]
        message = {"role": "assistant", "content": self.tokenizer.decode(written, skip_special_tokens=True)}
        choice = {"message": message, "finish_reason": "stop" if written[-1] == 0 else "length"}
        usage = {"prompt_tokens": counted, "completion_tokens": len(written)}
        return {"choices": [choice], "usage": usage, "written": written.tolist()}
