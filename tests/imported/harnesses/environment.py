"""Run a script under the real Inspect or lm-eval. uv caches an environment for each."""

from pathlib import Path

from uv import find_uv_bin

INSPECT = "inspect-ai==0.3.299"
OLDEST_INSPECT = "inspect-ai==0.3.64,textual<2"
LM_EVAL = "lm-eval==0.4.13"
HERE = Path(__file__).parent


def python_with(requirement):
    return [
        find_uv_bin(),
        "run",
        "--quiet",
        "--isolated",
        "--no-project",
        "--with",
        requirement,
        "python",
        "-P",
    ]
