"""`benchseal gate` on a generated course, beside the same command on a course of one lesson."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_SECONDS = 2
README = (
    "# Lesson {number}\n\n"
    + "The model reads each batch, and the optimiser takes one step. The loss should fall.\n" * 50
    + "\nA run is accepted with an accuracy in [0, 1]. This is not a benchmark.\n"
)


def write_course(root: Path, lessons: int) -> Path:
    for number in range(lessons):
        (folder := root / "lessons" / f"{number:03}").mkdir(parents=True)
        (folder / "README.md").write_text(README.format(number=number))
        for name in ("train", "model", "data"):
            (folder / f"{name}.py").write_text(f"print({number}, {name!r})\n" * 200)
    (root / "course.toml").write_text('name = "generated"\n[[lessons]]\nscripts = "lessons/*/train.py"\n')
    return root


def seconds(course: Path, *options: str) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "benchseal", "gate", "--set", "course.dir=.", *options]
    subprocess.run(command, cwd=course, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lessons", type=int, default=339)
    options = parser.parse_args()
    print(f"Seconds for the check, start-up included; the median of 5. Target: under {TARGET_SECONDS}")
    for lessons in (1, options.lessons):
        with tempfile.TemporaryDirectory() as scratch:
            seconds(course := write_course(Path(scratch), lessons), "--write")
            took = statistics.median(seconds(course) for _ in range(5))
        print(f"{lessons:>6} lesson(s) {took:6.2f}")
    return int(took >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
