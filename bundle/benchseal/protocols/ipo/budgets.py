"""What one execution may use."""

from benchseal.protocols.ipo.pins import PINNED_SETS

CPU_SECONDS = 5
"""It may sleep as long again."""
PINNED_TEST_SECONDS = 30
"""For a pinned reference in its own tests, which are known to end. Mbpp/123 needs from 3 s to over 5."""
MEMORY_MIB = 512
STEPS = 20_000
"""Lines run, turns of loops, and hundreds of numbers in ranges. Unlike seconds, equal on every machine."""
TEST_CALLS = 2000
"""Calls of the function by all of one problem's tests."""
TIMEOUTS = 3
"""After so many, a program is not called again."""


def reference_seconds(source: str) -> int:
    """Give the CPU seconds that a reference of this problem set may use in its own tests."""
    return PINNED_TEST_SECONDS if source in PINNED_SETS else CPU_SECONDS
