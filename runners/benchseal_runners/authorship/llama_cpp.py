"""A llama.cpp server for the check: the reader's own, or a pinned one that is started for a GGUF file."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchseal_runners.authorship.margins import Precision
from benchseal_runners.authorship.served_model import ServedModel
from benchseal_runners.host.conda import Environment
from benchseal_runners.model.address import free_address, parse_address
from benchseal_runners.model.processes import serving
from benchseal_runners.model.wire import LOOK_SECONDS, Response, connect

LLAMA_CPP = Environment(Path(__file__).with_name("llama-cpp.lock.json"))
KEY_VARIABLE = "LLAMA_API_KEY"
"""llama-server reads its key from the same variable."""

_PRECISIONS: tuple[tuple[int, Precision], ...] = (
    (16, "16-bit"),
    (8, "8-bit"),
    (4, "4-bit"),
    (0, "unmeasured"),
)


def precision_of(parts: Sequence[Path]) -> Precision:
    """Go by a GGUF file's coarsest matrix. In a mixture of experts, rounding can choose another expert."""
    import gguf

    readers = [gguf.GGUFReader(part) for part in parts]
    if any(name.endswith(".expert_count") and field.contents() for name, field in readers[0].fields.items()):
        return "unmeasured"
    matrices = [tensor for reader in readers for tensor in reader.tensors if len(tensor.shape) > 1]
    bits = min(8 * int(tensor.n_bytes) / int(tensor.n_elements) for tensor in matrices)
    return next(precision for least, precision in _PRECISIONS if bits >= least)


@contextmanager
def reached(url: str, precision: Precision) -> Iterator[ServedModel]:
    with connect(parse_address(url, "--server"), os.environ.get(KEY_VARIABLE, "")) as wire:
        yield ServedModel(wire, precision)


@contextmanager
def started(parts: Sequence[Path], context_tokens: int) -> Iterator[ServedModel]:
    """Serve a GGUF file, or the parts of a split one, on loopback."""
    program, address = LLAMA_CPP.install() / "bin" / "llama-server", free_address()
    command = [str(program), "--model", str(parts[0]), "--host", "127.0.0.1", "--port", str(address.port)]
    command += ["--ctx-size", str(context_tokens), "--parallel", "1", "--cache-ram", "0", "--offline"]
    with serving(command) as server, connect(address, os.environ.get(KEY_VARIABLE, "")) as wire:
        while True:
            server.require_running()
            health = wire.request(address.server_route("/health"), LOOK_SECONDS)
            if isinstance(health, Response) and health.status == 200:
                break
            time.sleep(0.2)
        yield ServedModel(wire, precision_of(parts))
