"""`benchseal import` beside Inspect's own reader, and how `import`, `rank` and `site` grow with the tasks.

The log is one that the real Inspect wrote, with its samples repeated under new ids. The tasks are made up, in
lm-eval's shape, with five samples each. The times are CPU seconds of whole processes. Inspect's reader takes
most of the time, so the others run beside it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from uv import find_uv_bin

INSPECT = "inspect-ai==0.3.299"
BENCHSEAL = (sys.executable, "-m", "benchseal")
WRITE = """
import json, sys, zipfile, zstandard
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import match

def reply(text):
    output = ModelOutput.from_content("mockllm/model", text)
    output.usage = ModelUsage(input_tokens=9, output_tokens=1, total_tokens=10)
    return output

folder, *counts = sys.argv[1:]
model = get_model("mockllm/model", custom_outputs=[reply("4"), reply("5")])
task = Task([Sample("What is 2 + 2?", target="4")], scorer=match(), epochs=2, name="sums")
[log] = eval(task, model=model, log_dir=folder + "/seed", display="none", max_samples=1)
with zipfile.ZipFile(log.location) as seed:
    header = json.loads(seed.read("header.json"))
    samples = [json.loads(seed.read(f"samples/1_epoch_{epoch}.json")) for epoch in (1, 2)]
# The same format and level. Inspect's compressor starts 12 threads for each entry, which takes minutes.
compressor = zstandard.ZstdCompressor()
zipfile._get_compressor = lambda *_: compressor.compressobj()
for count in map(int, counts):
    header["eval"]["config"]["epochs"] = 1
    header["eval"]["dataset"] |= {"samples": count, "sample_ids": list(range(1, count + 1))}
    header["results"] |= {"total_samples": count, "completed_samples": count}
    header["results"]["scores"][0]["metrics"]["stderr"]["value"] = 0.5 / (count - 1) ** 0.5
    with zipfile.ZipFile(f"{folder}/{count}.eval", "w", zipfile.ZIP_ZSTANDARD) as packed:
        for id in range(1, count + 1):
            sample = samples[id % 2] | {"id": id, "epoch": 1, "input": f"What is 2 + 2? ({id})"}
            packed.writestr(f"samples/{id}_epoch_1.json", json.dumps(sample))
        packed.writestr("header.json", json.dumps(header))
"""
STAMP = "2026-01-02T03-04-05.000006"
READ = """
import sys
from inspect_ai.log import read_eval_log
assert len(read_eval_log(sys.argv[1]).samples) == int(sys.argv[2])
"""


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


def once(*command: str | Path | int) -> Cost:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[:4]} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def imported(scratch: Path, count: int) -> Cost:
    """Import a log, and make sure that the time was that of a right result."""
    run = scratch / f"run-{count}"
    cost = once(*BENCHSEAL, "import", scratch / f"{count}.eval", "--out", run)
    summary = json.loads((run / "imported/summary.json").read_bytes())
    assert [(one["verdict"], one["samples"]) for one in summary["numbers"]] == [("equal", count)] * 2
    return cost


def shown(label: str, cost: Cost) -> Cost:
    print(f"  {label:<42} {cost.seconds:7.1f} CPU s {cost.peak_mib:6.0f} MiB", flush=True)
    return cost


def write_tasks(folder: Path, count: int, shift: int) -> None:
    """Half of the tasks are in one group, and each of the others is a benchmark of its own."""
    folder.mkdir()
    names = [f"task_{number}" for number in range(count)]
    for name in names:
        rows = ({"doc_id": id, "doc": f"{name} {id}?", "acc": (id + shift) % 2} for id in range(5))
        (folder / f"samples_{name}_{STAMP}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    stated = {
        "results": {name: {"acc,none": 0.6 if shift else 0.4} for name in ("group", *names)},
        "configs": {name: {"metric_list": [{"metric": "acc"}], "num_fewshot": 0} for name in names},
        "group_subtasks": {"group": names[::2]},
        "n-samples": {name: {"original": 5, "effective": 5} for name in names},
        "model_name": f"model-{shift}",
    }
    (folder / f"results_{STAMP}.json").write_text(json.dumps(stated))


def with_tasks(scratch: Path, count: int, commands: Sequence[str]) -> dict[str, Cost]:
    """Import, rank and publish two models' results."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    bundles = [folder / f"{model}.zip" for model in (0, 1)]
    costs = {}
    for model, bundle in enumerate(bundles):
        write_tasks(folder / f"logs-{model}", count, model)
        costs["import"] = once(
            *BENCHSEAL, "import", folder / f"logs-{model}", "--out", bundle.with_suffix("")
        )
        once(*BENCHSEAL, "seal", bundle.with_suffix(""), "--key", scratch / "key", "-o", bundle)
    trust = ("--key", scratch / "key.pub")
    costs["rank"] = once(*BENCHSEAL, "rank", *bundles, *trust)
    if "site" in commands:
        costs["site"] = once(*BENCHSEAL, "site", *bundles, *trust, "-o", folder / "site")
    return {command: shown(f"{count:,} tasks, benchseal {command}", costs[command]) for command in commands}


def task_targets(scratch: Path, count: int, *commands: str) -> dict[str, bool]:
    """Start-up would hide the growth, so the time for two tasks is taken off both sides."""
    start_up, tenth, whole = (with_tasks(scratch, size, commands) for size in (2, count // 10, count))
    targets = {}
    for command, fixed in start_up.items():
        less, more = (costs[command].seconds - fixed.seconds for costs in (tenth, whole))
        growth = more / max(less, 0.01)
        targets[f"ten times the tasks, {command}: {growth:.1f}x the time (at most 12)"] = growth <= 12
    return targets


def sample_targets(scratch: Path, count: int) -> dict[str, bool]:
    python = scratch / "inspect/bin/python"
    once(find_uv_bin(), "venv", "-q", "--python", sys.executable, scratch / "inspect")
    once(find_uv_bin(), "pip", "install", "-q", "--compile-bytecode", "--python", python, INSPECT)
    once(python, "-c", WRITE, scratch, count, count // 10)
    log = scratch / f"{count}.eval"
    print(f"One run each; {count:,} samples are {log.stat().st_size / 10**6:,.0f} MB of zstd")
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(once, python, "-c", READ, log, count)
        tenth = shown(f"{count // 10:,} samples, benchseal import", imported(scratch, count // 10))
        ours = shown(f"{count:,} samples, benchseal import", imported(scratch, count))
    theirs = shown(f"{count:,} samples, Inspect's read_eval_log", reading.result())
    ratio, growth = theirs.seconds / ours.seconds, ours.seconds / tenth.seconds
    return {
        f"speed: {ratio:.1f}x Inspect's reader (more than 1)": ratio > 1,
        f"ten times the samples: {growth:.1f}x the time (at most 12)": growth <= 12,
        f"memory: {ours.peak_mib:.0f} MiB (under 1,024)": ours.peak_mib < 1024,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--samples", type=int, default=100_000, help="a multiple of 20; 0 leaves this part out"
    )
    parser.add_argument("--tasks", type=int, default=10_000, help="`site` gets a tenth; few give only noise")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        scratch = Path(name)
        of_samples = pool.submit(sample_targets, scratch, options.samples) if options.samples else None
        once(*BENCHSEAL, "keygen", scratch / "key")
        targets = task_targets(scratch, options.tasks, "import", "rank")
        targets |= task_targets(scratch, options.tasks // 10, "site")
        targets |= of_samples.result() if of_samples else {}
    for text, met in targets.items():
        print("met   " if met else "MISSED", text)
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
