"""IPO's warm workers beside a new interpreter for each call, in the same sandbox; and the time for MBPP."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchseal_runners.ipo.calls import Program, Returned
from benchseal_runners.ipo.workers import Pool, Worker
from benchseal_runners.sandbox import Sandbox, open_sandbox
from benchseal_runners.sandbox.python import INTERPRETER, python_command

TARGET_RATIO = 10
TARGET_SECONDS = 120
SLOW = "Mbpp/123"
"""It computes for seconds, which would hide the cost of starting on both sides."""

# The cheapest baseline: the sandbox is open already, and nothing is limited, counted or checked.
BASELINE = """
import json, subprocess, sys, time
began = time.perf_counter()
for program, name, inputs in json.load(open("calls.json")):
    for arguments in inputs:
        code = f"{program}\\nprint({name}({arguments}))"
        subprocess.run([sys.executable, "-s", "-c", code], capture_output=True)
print(time.perf_counter() - began)
"""

Calls = list[tuple[str, str, list[str]]]


def run_mbpp(run: Path, problems: int | None, sandbox: str) -> float:
    subset = ["--set", f"ipo.ids={list(range(1, problems + 1))}"] if problems else []
    settings = ["--config", "/dev/null", "--set", f"sandbox={sandbox}", *subset]
    began = time.perf_counter()
    command = [sys.executable, "-m", "benchseal", "run", "ipo", "--out", str(run), "--jobs", "2", *settings]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def calls_of(run: Path, programs: int) -> Calls:
    """The calls behind the triples of some programs, taken evenly from the run."""
    by_program: dict[tuple[str, str], dict[str, None]] = {}
    for row in map(json.loads, (run / "ipo/triples.jsonl").read_bytes().splitlines()):
        if not row["id"].startswith(f"{SLOW}_"):
            by_program.setdefault((row["program"], row["function_name"]), {})[row["input"]] = None
    every = [(program, name, list(inputs)) for (program, name), inputs in by_program.items()]
    return every[:: max(1, len(every) // programs)][:programs]


def new_interpreters(sandbox: Sandbox, calls: Calls) -> float:
    with sandbox.folder("baseline") as folder:
        folder.write("calls.json", json.dumps(calls).encode())
        return float(sandbox.run(python_command(folder, [INTERPRETER, "-c", BASELINE]), 3600).text)


def warm(worker: Worker, calls: Calls) -> float:
    began = time.perf_counter()
    for program, name, inputs in calls:
        if not all(
            isinstance(found, Returned) for found in Program(worker, program, name).execute(inputs).values()
        ):
            sys.exit(f"A call of {name} failed.")
    return time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, help="only the first so many of MBPP")
    parser.add_argument("--programs", type=int, default=100, help="how many programs' calls are timed")
    parser.add_argument("--sandbox", default="auto", choices=["auto", "docker", "bubblewrap"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        seconds = run_mbpp(Path(scratch), options.problems, options.sandbox)
        calls = calls_of(Path(scratch), options.programs)
    singly = [(program, name, [arguments]) for program, name, inputs in calls for arguments in inputs]
    with open_sandbox(options.sandbox) as sandbox, closing(Pool(sandbox, 1)) as pool, pool.worker() as worker:
        warm(worker, calls[:1])
        baseline, ours, alone = new_interpreters(sandbox, calls), warm(worker, calls), warm(worker, singly)
        print(f"{len(singly):,} calls of {len(calls)} MBPP programs, one at a time, under {sandbox.record}\n")
    rows = {
        "a new interpreter for each call": baseline,
        "warm worker, a fork for each call, as in grading": alone,
        "warm worker, a fork for each program, as in extraction": ours,
    }
    print(f"{'':56}{'calls a second':>16}{'ratio':>8}")
    for label, took in rows.items():
        print(f"{label:56}{len(singly) / took:>16,.0f}{baseline / took:>7.1f}x")
    print(f"\nThe target for the last is {TARGET_RATIO}x.")
    size = f"{options.problems} problems" if options.problems else "All"
    print(f"{size} of MBPP with --jobs 2: {seconds:.1f} s. The target for all is {TARGET_SECONDS} s.")
    return int(baseline / ours < TARGET_RATIO or seconds > TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
