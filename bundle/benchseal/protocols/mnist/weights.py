"""The hash of a checkpoint's tensors, which the verifier takes without torch or safetensors."""

import msgspec

from benchseal.errors import BadEvidence
from benchseal.format.records import Count, decode, digest, sha256


class _Tensor(msgspec.Struct):
    dtype: str
    shape: tuple[Count, ...]
    data_offsets: tuple[Count, Count]


def weights_sha256(checkpoint: bytes) -> str:
    """Hash a safetensors checkpoint by its tensors.

    Names, types, shapes and values count. The file's order, padding and metadata do not.
    """
    start = 8 + int.from_bytes(checkpoint[:8], "little")
    header = decode(checkpoint[8:start], dict[str, msgspec.Raw])
    tensors = {name: decode(bytes(raw), _Tensor) for name, raw in header.items() if name != "__metadata__"}
    hashes = {}
    reached = 0
    for name, tensor in sorted(tensors.items(), key=lambda item: item[1].data_offsets):
        begin, end = tensor.data_offsets
        if begin != reached or end < begin:
            raise BadEvidence("has tensors that overlap or leave a gap")
        hashes[name] = (tensor.dtype, tensor.shape, sha256(checkpoint[start + begin : start + end]))
        reached = end
    if not hashes or start + reached != len(checkpoint):
        raise BadEvidence("is not filled by its tensors")
    return digest(hashes)
