"""How soon the front page of a site of 200 runs is usable, against one of 20. It needs Chromium.

Each run is an imported table of 100 questions: one of five benchmarks, answered by one of many models.
"""

import argparse
import contextlib
import io
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchseal.cli import invoke
from tests.forgery import PUBLIC, sign

MAX_SECONDS = 1
BENCHMARKS = 5


def quietly(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        assert invoke(list(map(str, arguments))) == 0


def bundle(scratch: Path, number: int) -> Path:
    model, benchmark = divmod(number, BENCHMARKS)
    chance, table = random.Random(number), scratch / f"quiz-{benchmark}.csv"
    rows = (f"{task},{int(chance.random() < 0.6)},quiz-{benchmark},Why {task}?\n" for task in range(100))
    table.write_text(f"id,correct,task,input\n{''.join(rows)}")
    quietly("import", table, "--out", scratch / f"run-{number}", "--model", f"model-{model}")
    return sign(scratch / f"run-{number}", scratch / f"{number}.zip")


def seconds(browser: Browser, site: Path) -> float:
    """Time a fresh browser's way from the address to a table that it has sorted at a click."""
    with browser.new_context() as context:
        page = context.new_page()
        began = time.perf_counter()
        page.goto((site / "index.html").as_uri())
        page.locator(".bs-overview th button").first.click()
        page.locator(".bs-overview th[aria-sort]").wait_for()
        return time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        scratch = Path(name)
        bundles = [bundle(scratch, number) for number in range(runs)]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for count in (max(2 * BENCHMARKS, runs // 10), runs):
            site = scratch / f"site-{count}"
            quietly("site", *bundles[:count], "--key", PUBLIC, "-o", site)
            usable = statistics.median(seconds(browser, site) for _ in range(5))
            size = (site / "index.html").stat().st_size
            print(f"{count} runs: {size / 1000:,.0f} kB, usable in {usable:.2f} s")
    return int(usable > MAX_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
