"""What one execution may use."""

CPU_SECONDS = 5
"""It may sleep as long again."""
MEMORY_MIB = 512
STEPS = 20_000
"""Lines run, turns of loops, and hundreds of numbers in ranges. Unlike seconds, equal on every machine."""
TEST_CALLS = 2000
"""Calls of the function by all of one problem's tests."""
TIMEOUTS = 3
"""After so many, a program is not called again."""
