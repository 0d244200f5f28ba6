"""Changes to a run folder that give it other summaries, for any family."""

import json

from benchseal.format.records import encode
from tests.forgery import edit_json, edit_result
from tests.frozen.v2 import cases as released
from tests.frozen.v2.cases import add_note, detach, each_exchange, edit_spec, runner_of, unplanned

__all__ = ["FOR_ANY_RUN", "detach", "edit_spec", "rename", "runner_of", "unplanned"]


def rename(run, runner, protocol):
    """Give a released run a new protocol's name, as a resume does."""
    edit_json(run / runner / "plan.json", lambda plan: plan.update(protocol=protocol))
    if protocol.startswith("ipo-"):
        released.one_after_another(run)


def doubtful_server(folder):
    """It applies its own penalty, thinks unasked, and changes its provider. One task was asked again."""
    if not any(folder.glob("notes/*")):
        return

    def with_defaults(record):
        if record["result"]["note"] == "model-ready":
            record["result"]["defaults"] = {"repeat_penalty": 1.1, "top_k": 40}

    providers = iter(range(1000))

    def answered(exchange):
        exchange["parameters"]["reasoning_effort"] = "none"
        exchange.update(thinking_characters=9, provider=f"provider-{next(providers) % 2}")

    for record in folder.glob("notes/*/record.json"):
        edit_json(record, with_defaults)
    each_exchange(folder, answered)
    add_note(folder, {"note": "model-asked-again", "unit": "one", "exchanges": []})


def sampled_and_hurried(folder):
    plan = json.loads((folder / "plan.json").read_bytes())
    if "request_seconds" in plan["spec"]:
        plan["spec"].update(request_seconds=30, temperature=0.7, sampling_seed=1)
        (folder / "plan.json").write_bytes(encode(plan))


def truncated(folder):
    """The server cut one unit's last prompt."""

    def cut(result):
        asked = result.get("attempts", [result])[-1]
        asked["exchanges"][-1]["outcome"] = "truncated-prompt"
        if "grade" in result:
            result.update(grade="truncated-prompt", completion="", returned=[])

    if any(folder.glob("notes/*")):
        failed = {"polyglot": "python/bus-fare"}.get(folder.name)
        last = json.loads((folder / "plan.json").read_bytes())["units"][-1]
        edit_result(folder.parent, folder.name, failed or last, cut)


FOR_ANY_RUN = (doubtful_server, truncated, sampled_and_hurried, *released.FOR_ANY_RUN)
"""Tried on each protocol's real run, with its runner's folder. One that adds nothing is not stored."""
