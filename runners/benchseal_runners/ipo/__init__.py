"""The IPO pipeline. Its two rewards are public: `compute_score` for veRL and `reward` for TRL."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchseal_runners.ipo.rewards import compute_score, reward

__all__ = ["compute_score", "reward"]


def __getattr__(name: str) -> object:
    # Loaded on first use, since every command imports this package for its settings.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.rewards"), name)
