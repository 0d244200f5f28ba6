"""`benchseal site` on a bundle of Polyglot tasks, beside bare MkDocs on as many plain pages of that size.

Ours includes verifying the bundle, drawing charts, copying raw files, the search index and writing the zip.
The baseline has the same theme, with no search, no highlighting, and its pages out of the navigation.
"""

import argparse
import html
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.forgery import PUBLIC, sign
from tests.polyglot.small_run import small_run
from tests.site.large_run import multiplied

MAX_RATIO = 1.5
MAX_INDEX_BYTES = 5 * 10**6
BARE = """\
site_name: Bare
theme: {name: material, font: false}
nav: [index.md]
not_in_nav: "*"
plugins: []
"""


def seconds(folder: Path, *arguments: str | Path) -> float:
    began = time.perf_counter()
    environment = {**os.environ, "NO_MKDOCS_2_WARNING": "1"}
    subprocess.run(
        [sys.executable, "-m", *arguments], cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL
    )
    return time.perf_counter() - began


def write_plain_pages(pages: list[Path], folder: Path) -> int:
    """Each holds the text of one task page in a code block, the least work that Markdown can be given."""
    (docs := folder / "docs").mkdir(parents=True)
    (folder / "mkdocs.yml").write_text(BARE)
    (docs / "index.md").write_text("# Bare\n")
    total = 0
    for page in pages:
        article = page.read_text("utf-8").partition("<article")[2].partition("</article>")[0]
        text = html.unescape(re.sub("<[^>]*>", "", article))
        total += (docs / f"{page.stem}.md").write_text(f"# {page.stem}\n\n~~~~~~\n{text}\n~~~~~~\n", "utf-8")
    return total


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=3000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    ours, bare = [], []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run = multiplied(small_run(scratch / "small"), scratch / "run", options.pages)
        bundle = sign(run, scratch / "bundle.zip")
        for turn in range(options.rounds):
            site = scratch / f"ours-{turn}"
            ours.append(seconds(scratch, "benchseal", "site", bundle, "--key", PUBLIC, "-o", site))
            if not turn:
                pages = sorted(site.glob("runs/*/polyglot/*-task-*.html"))
                characters = write_plain_pages(pages, scratch / "bare")
                index = max(file.stat().st_size for file in site.glob("search/search_index.*"))
            bare.append(seconds(scratch / "bare", "mkdocs", "build", "--strict", "-q", "-d", f"out-{turn}"))

    print(
        f"{len(pages):,} pages of {characters / len(pages) / 1000:.1f} kB of text; median of {options.rounds}"
    )
    print(f"  benchseal site  {statistics.median(ours):6.2f} s")
    print(f"  bare MkDocs     {statistics.median(bare):6.2f} s")
    ratio = statistics.median(ours) / statistics.median(bare)
    targets = {
        f"time: {ratio:.2f}x bare MkDocs (at most {MAX_RATIO})": ratio <= MAX_RATIO,
        f"search index: {index / 10**6:.2f} MB (under {MAX_INDEX_BYTES // 10**6})": index < MAX_INDEX_BYTES,
    }
    for text, met in targets.items():
        print("met   " if met else "MISSED", text)
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
