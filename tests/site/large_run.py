"""A Polyglot run of any size, made of copies of a small real one's tasks."""

import json
import shutil
from itertools import cycle

from benchseal.format.records import digest, encode, encode_line
from benchseal.format.run_folder import RECORD, unit_folder
from tests.forgery import edit_json, rederive

LANGUAGES = ("cpp", "go", "java", "javascript", "python", "rust")


def multiplied(small, folder, count, *, first=0):
    """Task N is a copy of the small run's task number `first` + N, counted round and round."""
    shutil.copytree(small, folder, ignore=shutil.ignore_patterns("selfcheck", "units", ".work"))
    edit_json(folder / "run.json", lambda run: run.update(runners=["polyglot"]))
    plan = json.loads((small / "polyglot/plan.json").read_bytes())
    spec, originals = plan["spec"], sorted(plan["spec"]["order"])
    copies = {
        f"{language}/task-{number}": originals[(first + number + number // 6) % len(originals)]
        for number, language in zip(range(count), cycle(LANGUAGES))
    }
    hashes = {task: digest(task) for task in copies}
    spec["corpus"] = {"kind": "own", "sha256": digest(hashes), "size": count, "tasks": hashes}
    spec["toolchains"] = [{**spec["toolchains"][0], "language": name} for name in LANGUAGES[:count]]
    spec["tasks"] = {task: spec["tasks"][original] for task, original in copies.items()}
    spec["preflight"] = []
    spec["order"] = plan["units"] = list(copies)
    (folder / "polyglot/plan.json").write_bytes(encode(plan))

    opened, *_, closed = map(json.loads, (small / "polyglot/journal.jsonl").read_bytes().splitlines())
    events, now = [opened], closed["at"]
    for task, original in copies.items():
        copy = shutil.copytree(
            small / unit_folder("polyglot", original), folder / unit_folder("polyglot", task)
        )
        record = json.loads((copy / RECORD).read_bytes())
        later = now - record["started"]
        for timed in (
            record,
            *(one for attempt in record["result"]["attempts"] for one in attempt["exchanges"]),
        ):
            timed["started"] += later
        (copy / RECORD).write_bytes(encode({**record, "id": task}))
        events.append({"event": "started", "at": now, "process": record["process"], "unit": task})
        now += record["duration_ms"] + 10
    (folder / "polyglot/journal.jsonl").write_bytes(
        b"".join(map(encode_line, [*events, {**closed, "at": now}]))
    )
    rederive(folder)
    return folder
