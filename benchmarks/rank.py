"""How `rank` grows with a collection: 200 runs against 20, and all cores against one.

Each run is a copy of one Polyglot run of 225 tasks, under its own name. It needs Linux.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.forgery import PUBLIC, edit_json, sign
from tests.site.reading import golden_run

MAX_GROWTH = 12
"""Of ten times the runs."""


def collections(scratch: Path, runs: int) -> tuple[Path, Path]:
    """Make a collection of a tenth of the runs, inside one of all."""
    run, many = golden_run("polyglot-local-benchmark", scratch), scratch / "many"
    record = min(run.glob("polyglot/units/python*/record.json"))
    for number in range(runs):
        edit_json(run / "run.json", lambda manifest, n=number: manifest.update(format=2, name=f"model {n}"))
        # Runs with the very same records would count once.
        other = {"response_sha256": f"{number:064x}"}
        edit_json(record, lambda entry, o=other: entry["result"]["attempts"][0]["exchanges"][0].update(o))
        sign(run, (many / "few" if number < runs // 10 else many) / f"{number}.zip")
    shutil.rmtree(run)
    return many / "few", many


def seconds(folder: Path, rounds: int, cores: set[int]) -> float:
    command = [sys.executable, "-m", "benchseal", "rank", str(folder), "--key", PUBLIC]
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        subprocess.run(
            command, check=True, stdout=subprocess.DEVNULL, preexec_fn=lambda: os.sched_setaffinity(0, cores)
        )
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=1)
    options, cores = parser.parse_args(), os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as scratch:
        few, many = collections(Path(scratch), options.runs)
        tenth, whole = (seconds(folder, options.rounds, cores) for folder in (few, many))
        alone = seconds(many, options.rounds, {min(cores)})
    print(f"{options.runs // 10} runs: {tenth:.1f} s")
    print(f"{options.runs} runs: {whole:.1f} s, {whole / tenth:.1f} times as long (at most {MAX_GROWTH})")
    print(f"{options.runs} runs on 1 of {len(cores)} cores: {alone:.1f} s, {alone / whole:.1f} times that")
    return int(whole > MAX_GROWTH * tenth)


if __name__ == "__main__":
    sys.exit(main())
