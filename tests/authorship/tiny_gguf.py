"""A random mixture of experts with RoPE scaling, as a GGUF file, and llama.cpp serving it."""

import itertools
import string
import time
from contextlib import contextmanager

import gguf
import httpx
import numpy as np

from benchseal_runners.authorship.llama_cpp import LLAMA_CPP
from benchseal_runners.model.address import free_address
from benchseal_runners.model.processes import serving

WIDTH, INNER, EXPERTS = 32, 64, 4
TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>{% endfor %}"
    "<|start|>assistant\n"
)


def write_gguf(path, seed=0):
    """It writes letters and pairs of them, often not split as its tokenizer would."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    singles = [*map(chr, printable), *(chr(256 + number) for number in range(256 - len(printable)))]
    merges = list(itertools.product("abcdefgh", repeat=2))
    names = ["<|end|>", "<|start|>", *singles, *map("".join, merges)]
    writer = gguf.GGUFWriter(path, "llama")
    numbers = {"block_count": 2, "context_length": 8192, "embedding_length": WIDTH, "head_count": 2}
    numbers |= {"feed_forward_length": INNER, "expert_count": EXPERTS, "expert_used_count": 2}
    numbers |= {"layer_norm_rms_eps": 1e-5, "rope_scaling_factor": 4.0, "eos_token_id": 0, "bos_token_id": 1}
    texts = {"tokenizer_model": "gpt2", "tokenizer_pre": "gpt-2", "chat_template": TEMPLATE}
    for name, value in (numbers | texts).items():
        getattr(writer, f"add_{name}")(value)
    writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
    writer.add_add_bos_token(False)
    writer.add_token_list(names)
    writer.add_token_types([3, 3, *[1] * (len(names) - 2)])
    writer.add_token_merges([" ".join(pair) for pair in merges])

    chance = np.random.default_rng(seed)

    def matrix(*shape):
        return chance.normal(0, 0.3, shape).astype(np.float32)

    output = 6 * matrix(len(names), WIDTH)
    output[[not set(name) <= set(string.ascii_letters) for name in names]] = 0
    tensors = {"token_embd": matrix(len(names), WIDTH), "output": output}
    tensors["output_norm"] = np.ones(WIDTH, np.float32)
    for layer in range(2):
        own = {f"attn_{name}": matrix(WIDTH, WIDTH) for name in ("q", "k", "v", "output")}
        own |= {f"{name}_norm": np.ones(WIDTH, np.float32) for name in ("attn", "ffn")}
        own |= {f"ffn_{name}_exps": matrix(EXPERTS, INNER, WIDTH) for name in ("gate", "up")}
        own |= {"ffn_down_exps": matrix(EXPERTS, WIDTH, INNER), "ffn_gate_inp": matrix(EXPERTS, WIDTH)}
        tensors |= {f"blk.{layer}.{name}": tensor for name, tensor in own.items()}
    for name, tensor in tensors.items():
        writer.add_tensor(f"{name}.weight", tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@contextmanager
def served(path):
    """Give the address of a llama.cpp server with this file."""
    address = free_address()
    options = ("--host", "127.0.0.1", "--port", address.port, "--threads", 1, "--parallel", 1)
    with serving(
        [*map(str, (LLAMA_CPP.install() / "bin/llama-server", "--model", path, *options))]
    ) as server:
        while not (
            address.in_use() and httpx.get(address.server_route("/health"), trust_env=False).is_success
        ):
            server.require_running()
            time.sleep(0.05)
        yield address.url
