import json

from tests.cli import benchseal, sets
from tests.forgery import PUBLIC


def reproduce(bundle, out, *settings, options=(), expect=0, **more):
    """Give each runner's judgement, from `--json`."""
    words = (bundle, "--key", PUBLIC, "--out", out, "--json", *options)
    chosen = sets("sandbox=bubblewrap", "mnist.device=cpu", *settings)
    return json.loads(benchseal("reproduce", *words, *chosen, expect=expect, **more).stdout)["runners"]


def verdicts(runners):
    return {name: judgement["verdict"] for name, judgement in runners.items()}
