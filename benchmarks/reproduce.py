"""`reproduce` of a bundle, against `all` on the same work. Arguments after `--` go to both."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET = 1.1


def seconds(*arguments: str | Path) -> float:
    began = time.monotonic()
    subprocess.run([sys.executable, "-m", "benchseal", *map(str, arguments)], check=True, capture_output=True)
    return time.monotonic() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("settings", nargs="*", default=["--profile", "quick"])
    options = parser.parse_args()
    # A reproduction never reuses a self-check, so `all` must not either.
    settings = [*options.settings, "--set", "selfcheck.fresh=true"]
    rounds = []
    with tempfile.TemporaryDirectory() as scratch:
        key = Path(scratch, "key")
        seconds("keygen", key)
        seconds("prepare", *settings)
        for number in range(options.repeats):
            first, again = Path(scratch, f"all-{number}"), Path(scratch, f"again-{number}")
            plain = seconds("all", "--key", key, "--out", first, *settings)
            bundle = (first / "bundle.zip", "--key", first / "signer.pub")
            rounds.append((plain, seconds("reproduce", *bundle, "--sign", key, "--out", again, *settings)))
    plain, again_seconds = map(statistics.median, zip(*rounds, strict=True))
    ratio = again_seconds / plain
    print(f"Seconds, the median of {options.repeats}: all {plain:.1f}, reproduce {again_seconds:.1f}")
    print(f"Ratio {ratio:.2f}; the target is at most {TARGET}")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())
