"""Made-up keys. They are put together at run time, so that no scanner finds one in this repository."""

import random
import string

LETTERS = string.ascii_letters + string.digits
FORMATS = {
    "sk-": 48,
    "sk-proj-": 120,
    "sk-ant-api03-": 95,
    "sk-or-v1-": 64,
    "csk-": 48,
    "hf_": 34,
    "gsk_": 52,
    "xai-": 80,
    "pplx-": 48,
    "r8_": 37,
    "rpa_": 46,
    "nvapi-": 64,
    "AIzaSy": 33,
    "ghp_": 36,
    "github_pat_": 82,
    "glpat-": 20,
    "xoxb-": 50,
    "wandb_v1_": 77,
}


def made_up(seed, prefix=None, length=None):
    """Give a key of one service's format, or with `prefix=""` one that only its name can tell."""
    draw = random.Random(seed)
    if prefix is None:
        prefix = draw.choice(list(FORMATS))
    return prefix + "7q" + "".join(draw.choices(LETTERS, k=(length or FORMATS.get(prefix, 32)) - 2))


def files_holding(folder, *texts):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.name for path in paths if any(text.encode() in path.read_bytes() for text in texts))
