"""Decide whether evidence is sound. Start at `checks.py`. On the trust path."""
