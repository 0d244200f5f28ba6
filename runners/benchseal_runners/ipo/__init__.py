"""The IPO pipeline. Its two rewards are public: `compute_score` for veRL and `reward` for TRL."""

from benchseal_runners.ipo.rewards import compute_score, reward

__all__ = ["compute_score", "reward"]
