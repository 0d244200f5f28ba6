"""How much a bundle may ask of the machine that checks it. Each limit lies far above real use."""

from benchseal.errors import BadEvidence

MAX_ENTRIES = 1_000_000
MAX_UNPACKED_BYTES = 256 * 2**30
MAX_EXPANSION = 200
EXPANSION_IGNORED_BELOW = 256 * 2**20
MAX_LISTING_BYTES = 256 * 2**20
"""For a manifest, and for a zip's directory."""
MAX_INPUT_BYTES = 2**30
"""For an input that a run carries, which recomputation holds in memory."""
MAX_SIGNERS = 100
MAX_TAG_BYTES = 2**20
"""For a signature, a key and `bag-info.txt`."""


class FatalProblem(BadEvidence):
    """A problem after which further reading would be unsafe or meaningless."""

    def __init__(self, code: str, cause: str) -> None:
        super().__init__(cause)
        self.code = code


def check_entries(count: int) -> None:
    if count > MAX_ENTRIES:
        raise FatalProblem("limit", f"holds more than the limit of {MAX_ENTRIES:,} entries")


def check_unpacked(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise FatalProblem(
            "limit", f"holds {size:,} bytes, over the limit of {MAX_UNPACKED_BYTES // 2**30} GiB"
        )


def expands_too_far(packed: int, unpacked: int) -> bool:
    """Say whether a zip's compression ratio is that of a zip bomb."""
    return unpacked > max(EXPANSION_IGNORED_BELOW, MAX_EXPANSION * packed)
