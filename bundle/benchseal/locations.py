"""Where benchseal keeps things outside a run."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    chosen = os.environ.get("BENCHSEAL_CACHE")
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_cache_path("benchseal")


def config_folder() -> Path:
    return platformdirs.user_config_path("benchseal")


def layer_file(sha256: str) -> Path:
    """The local copy of a file of the user's harness. It never enters a bundle."""
    return cache_folder() / "layers" / sha256
