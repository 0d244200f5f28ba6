"""CPU seconds of the default `review` of a real model's Polyglot run, beside those of the run.

Arguments after `--` go to the run, and name its model. Both sides include their model server and sandboxes.
Downloads and the self-check are done first, and do not count.
"""

import argparse
import ctypes
import json
import os
import resource
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

TARGET = 1 / 8
LEAST_TASKS = 150
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL_MODEL = [
    f"--set={setting}"
    for setting in (
        f"model.serve={MODEL}",
        "model.dtype=float32",
        "polyglot.context_tokens=8192",
        "polyglot.output_tokens=256",
    )
]
PR_SET_CHILD_SUBREAPER = 36


def cpu_seconds(*arguments: str | Path) -> tuple[float, str]:
    """Run a command, and give its CPU time with that of all its descendants, and what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "benchseal", *map(str, arguments)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    with suppress(ChildProcessError):
        while True:
            os.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, printed


def main(scratch: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", default=MODEL, help="as for review")
    parser.add_argument("--corpus", default="aider-polyglot", help="as polyglot.corpus")
    parser.add_argument("--keep", type=Path, default=scratch, help="a folder for the run, to use it again")
    parser.add_argument("settings", nargs="*", default=SMALL_MODEL)
    options = parser.parse_args()
    # bubblewrap does not wait for its sandbox's first process, whose time would then be nobody's.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    shared = ["--set=sandbox=bubblewrap", f"--set=polyglot.corpus={options.corpus}"]
    run, key, bundle, kept = (options.keep / name for name in ("run", "key", "bundle.zip", "seconds"))
    if not kept.exists():
        cpu_seconds("run", "selfcheck", "--out", scratch / "selfcheck", *shared, *options.settings)
        seconds, _ = cpu_seconds("run", "polyglot", "--out", run, *shared, *options.settings)
        kept.write_text(str(seconds))
    if not bundle.exists():
        cpu_seconds("keygen", key)
        cpu_seconds("seal", run, "--key", key, "-o", bundle)
    running = float(kept.read_text())
    tasks = len(list(run.glob("polyglot/units/*/record.json")))
    reviewer = ["--key", f"{key}.pub", "--weights", options.weights, "-o", scratch / "review", "--json"]
    reviewing, printed = cpu_seconds("review", bundle, *reviewer, *shared)
    review = json.loads(printed)
    [sample] = review["samples"]
    print(
        f"The review {review['verdict']}, on {len(sample['units'])} of {sample['population']} {sample['of']}."
    )
    print(f"CPU seconds: the run of {tasks} tasks {running:,.0f}, its review {reviewing:,.0f}")
    print(f"Ratio {reviewing / running:.3f}; the target is at most {TARGET}, on {LEAST_TASKS} tasks or more")
    return int(reviewing > TARGET * running or tasks < LEAST_TASKS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
