"""`benchseal seal` beside that of the release whose scanner knew only private keys and variables."""

import argparse
import compileall
import itertools
import os
import random
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

BENCHSEAL = (sys.executable, "-m", "benchseal")
ROOT = Path(__file__).resolve().parents[1]
BASELINE = "4229a5e"
MOST_RATIO = 1.3


def seconds(*arguments: str | Path, source: Path = ROOT / "bundle") -> float:
    environment = os.environ | {"PYTHONPATH": str(source)}
    began = time.perf_counter()
    subprocess.run((*BENCHSEAL, *arguments), check=True, stdout=subprocess.DEVNULL, env=environment)
    return time.perf_counter() - began


def own_files(scratch: Path, megabytes: int) -> list[Path]:
    """Make a folder with a checkpoint, and one with text: the standard library's own modules, repeated."""
    for name in ("checkpoint", "text"):
        (scratch / name).mkdir()
    noise = random.Random(0)
    with (scratch / "checkpoint/model.bin").open("wb") as file:
        file.writelines(noise.randbytes(10**6) for _ in range(megabytes))
    modules = itertools.cycle(sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
    with (scratch / "text/all.txt").open("wb") as file:
        while file.tell() < megabytes * 10**6 // 8:
            file.write(next(modules).read_bytes())
    return [scratch / "checkpoint", scratch / "text"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, help="run folders that both can seal")
    parser.add_argument("--megabytes", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    ratios = []
    print(f"Median of {options.rounds}, in turns, warm page cache")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        seconds("keygen", scratch / "key")
        old = subprocess.run(
            ("git", "archive", BASELINE, "bundle"), cwd=ROOT, check=True, capture_output=True
        )
        subprocess.run(("tar", "-x", "-C", scratch), input=old.stdout, check=True)
        for source in (ROOT, scratch):
            compileall.compile_dir(source / "bundle", quiet=1)

        def sealing(root: Path, folder: Path) -> float:
            (output := scratch / "bundle.zip").unlink(missing_ok=True)
            return seconds("seal", folder, "--key", scratch / "key", "-o", output, source=root / "bundle")

        for folder in (*options.runs, *own_files(scratch, options.megabytes)):
            rounds = [(sealing(ROOT, folder), sealing(scratch, folder)) for _ in range(options.rounds)]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            ratios.append(ours / theirs)
            verdict = "met   " if ratios[-1] <= MOST_RATIO else "MISSED"
            print(f"{verdict} {folder.name}: {ours:.2f} s, {ratios[-1]:.2f}x the baseline's {theirs:.2f} s")
    return 0 if max(ratios) <= MOST_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
