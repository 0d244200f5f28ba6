"""`benchseal verify` beside `bagit.py --validate` and a bare hashing loop, and the start-up time."""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BENCHSEAL = (sys.executable, "-m", "benchseal")
BAGIT = (sys.executable, "-m", "bagit", "--validate", "--quiet")
ROUNDS = 7
GOAL_BESIDE_THE_LOOP = 1.5

# It checks no signature, name or size, and would miss an added file.
_LOOP = """
import hashlib, os, sys
os.chdir(sys.argv[1])
for line in open("manifest-sha256.txt"):
    with open(line[66:-1], "rb", buffering=0) as file:
        assert hashlib.sha256(file.read()).hexdigest() == line[:64]
"""
LOOP = (sys.executable, "-c", _LOOP)


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float


def once(command: tuple[str | Path, ...]) -> Cost:
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return Cost(time.perf_counter() - began, usage.ru_maxrss / 1024)


def side_by_side(*commands: tuple[str | Path, ...]) -> list[Cost]:
    """The commands take turns, so that a slow moment of the machine hits all of them."""
    rounds = [[once(command) for command in commands] for _ in range(ROUNDS)]
    return [
        Cost(statistics.median(cost.seconds for cost in costs), max(cost.peak_mib for cost in costs))
        for costs in zip(*rounds, strict=True)
    ]


def make_bag(scratch: Path, count: int, size: int) -> Path:
    source, bag = scratch / f"files-{count}", scratch / f"bag-{count}"
    noise = random.Random(count)
    for number in range(count):
        (folder := source / str(number // 100)).mkdir(parents=True, exist_ok=True)
        with (folder / f"{number}.bin").open("wb") as file:
            file.writelines(noise.randbytes(min(10**6, size - start)) for start in range(0, size, 10**6))
    once((*BENCHSEAL, "seal", source, "--key", scratch / "key", "-o", bag))
    return bag


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--megabytes", type=int, default=256)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        once((*BENCHSEAL, "keygen", scratch / "key"))
        verify = (*BENCHSEAL, "verify", "--key", scratch / "key.pub")
        small, fewer = (make_bag(scratch, count, 10_750) for count in (options.files, options.files // 10))
        large = make_bag(scratch, 4, options.megabytes * 10**6)
        os.sync()
        ours, theirs, loop, tenth = side_by_side(
            (*verify, small), (*BAGIT, small), (*LOOP, small), (*verify, fewer)
        )
        ours_large, theirs_large = side_by_side((*verify, large), (*BAGIT, large))
        start, bare = side_by_side((*BENCHSEAL, "--help"), (sys.executable, "-c", ""))

    print(f"Median of {ROUNDS}, warm page cache")
    rows = {
        f"{options.files:,} files, benchseal": ours,
        f"{options.files:,} files, bagit": theirs,
        f"{options.files:,} files, bare loop": loop,
        f"{options.files // 10:,} files, benchseal": tenth,
        f"4 x {options.megabytes} MB, benchseal": ours_large,
        f"4 x {options.megabytes} MB, bagit": theirs_large,
        "benchseal --help": start,
        "python alone": bare,
    }
    for label, cost in rows.items():
        print(f"  {label:<26} {cost.seconds:6.3f} s {cost.peak_mib:5.0f} MiB")
    small_ratio, large_ratio = theirs.seconds / ours.seconds, theirs_large.seconds / ours_large.seconds
    growth, peak = ours.seconds / tenth.seconds, max(ours.peak_mib, ours_large.peak_mib)
    targets = {
        f"small files: {small_ratio:.2f}x bagit (at least 2)": small_ratio >= 2,
        f"large files: {large_ratio:.2f}x bagit (at least 1.5)": large_ratio >= 1.5,
        f"memory: {peak:.0f} MiB (under 100)": peak < 100,
        f"ten times the files: {growth:.1f}x the time (at most 12)": growth <= 12,
        f"--help: {start.seconds:.3f} s (within 0.2)": start.seconds <= 0.2,
    }
    for text, met in targets.items():
        print("met   " if met else "MISSED", text)
    beside = ours.seconds / loop.seconds
    print(f"small files: {beside:.2f}x the bare loop's time (the goal is {GOAL_BESIDE_THE_LOOP})")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
