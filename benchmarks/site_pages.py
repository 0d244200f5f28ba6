"""How fast the site's heaviest pages are in Chromium, and how the site grows with its runs.

The triples page is that of the IPO bundle that you give: for the target, one of all of MBPP. Its baseline is
the same site's front page. The check page's baseline is `benchseal verify` on the same zip.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchseal import verify
from benchseal_site.build.builder import build_site
from benchseal_site.build.style import Style
from tests.forgery import PUBLIC, edit_json, sign
from tests.polyglot.small_run import small_run
from tests.site.large_run import multiplied

MAX_TRIPLES_SECONDS = 1
MAX_CHECK_SECONDS = 3
MAX_GROWTH = 12
"""Of ten times the runs."""
PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def median_seconds(work: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def triples(page: Page, site: Path, rounds: int) -> tuple[str, bool]:
    (path,) = site.glob("runs/*/ipo/triples.html")

    def filtered() -> None:
        """Usable means loaded, filtered once and painted."""
        page.goto(path.as_uri())
        page.get_by_label("Filter the rows").fill("1")
        page.evaluate(PAINTED)

    front = median_seconds(
        lambda: (page.goto((site / "index.html").as_uri()), page.evaluate(PAINTED)), rounds
    )
    took = median_seconds(filtered, rounds)
    rows = page.locator("output").inner_text().split(";")[0].split(" of ")[1]
    text = f"triples page: {rows} rows, {path.stat().st_size / 10**6:.1f} MB, usable in {took:.2f} s"
    return (
        f"{text} (at most {MAX_TRIPLES_SECONDS}; the front page takes {front:.2f})",
        took <= MAX_TRIPLES_SECONDS,
    )


def check(page: Page, site: Path, scratch: Path, files: int, rounds: int) -> tuple[str, bool]:
    own = scratch / "own"
    own.mkdir()
    for number in range(files):
        (own / f"{number}.txt").write_text("".join(f"{number * line}\n" for line in range(1000)))
    bundle = sign(own, scratch / "own.zip", kind="files")

    def checked() -> None:
        page.goto((site / "check.html").as_uri())
        page.fill("#bs-key", PUBLIC)
        page.set_input_files("#bs-zip", bundle)
        page.wait_for_selector("#bs-verdict[data-verdict=intact]", timeout=120_000)

    took, bare = median_seconds(checked, rounds), median_seconds(lambda: verify(bundle, keys=PUBLIC), rounds)
    text = (
        f"check page: {files:,} files in {took:.2f} s (at most {MAX_CHECK_SECONDS}; verify takes {bare:.2f})"
    )
    return text, took <= MAX_CHECK_SECONDS


def growth(scratch: Path, tasks: int) -> tuple[str, bool]:
    """The runs are like work, so each can be compared with every other."""
    small = small_run(scratch / "small")
    bundles = []
    for number in range(30):
        run = multiplied(small, scratch / f"run-{number}", tasks)
        edit_json(
            run / "run.json",
            lambda manifest, later=number: manifest.update(created=manifest["created"] - later),
        )
        bundles.append(sign(run, scratch / f"{number}.zip"))
    few, many = (build_site(bundles[:n], [PUBLIC], [], Style(), scratch / f"site-{n}").bytes for n in (3, 30))
    text = f"growth: 3 runs of {tasks} tasks take {few / 10**6:.1f} MB, and 30 take {many / 10**6:.1f} MB"
    return f"{text}: {many / few:.1f}x (at most {MAX_GROWTH})", many <= MAX_GROWTH * few


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ipo_bundle", type=Path)
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--tasks", type=int, default=73, help="in each of the 30 runs; 0 skips them")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, site = Path(name), Path(name, "site")
        build_site([options.ipo_bundle], [], [], Style(), site)
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            targets = [
                triples(page, site, options.rounds),
                check(page, site, scratch, options.files, options.rounds),
            ]
        if options.tasks:
            targets.append(growth(scratch, options.tasks))
    for text, met in targets:
        print("met   " if met else "MISSED", text)
    return 0 if all(met for _, met in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
