"""The runners' pages, as a reader uses them: also those of runs that failed, stopped or diverged."""

import html
import re
import zipfile

from benchseal.cli import invoke
from benchseal_site.html.excerpts import HELD_CHARACTERS
from tests.bundle.conftest import write_files
from tests.cli import benchseal, sets
from tests.forgery import PUBLIC, sign
from tests.goldens import stored_runs, summaries_in
from tests.ipo.cases import mbpp_row, write_rows
from tests.model_double import ModelDouble
from tests.runs import shared_run
from tests.site.reading import folder_of

BROKEN_NUMBERS = """() => {
  const walker = document.createTreeWalker(document.querySelector("article"), NodeFilter.SHOW_TEXT);
  const broken = [];
  while (walker.nextNode()) {
    const text = walker.currentNode;
    if (text.parentElement.closest("pre, code, script, svg")) continue;
    for (const { 0: number, index } of text.data.matchAll(/(?<![\\w-])\\d+\\.\\d+(-[\\d.]+%)?/g)) {
      const range = new Range();
      range.setStart(text, index);
      range.setEnd(text, index + number.length);
      if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) broken.push(number);
    }
  }
  return broken;
}"""


def text_of(path):
    article = path.read_text().partition("<article")[2].partition("</article>")[0]
    return html.unescape(re.sub(r"(?s)<(script|svg)\b.*?</\1>|<[^>]*>", " ", article))


def site_of(folder, *bundles):
    assert invoke(["site", *map(str, bundles), "--key", PUBLIC, "-o", str(folder / "site")]) == 0
    return folder / "site"


def test_a_rollout_has_its_question_and_a_right_answer(page, site, bundles):
    pages = (site / folder_of(bundles["rlvr"]) / "rlvr").glob("*.html")
    page.goto(next(path for path in sorted(pages) if ">Rollouts<" in path.read_text()).as_uri())
    table = page.locator("table", has_text="Reward")
    titles, cells = table.locator("th").all_inner_texts(), table.locator("tbody tr").first.locator("td")
    row = dict(zip(titles, cells.all_inner_texts(), strict=True))
    assert "def " in row["Question"]
    assert row["One right answer"]


def test_no_number_breaks_across_lines_on_a_phone(page, site):
    page.set_viewport_size({"width": 320, "height": 700})
    for path in sorted(site.rglob("index.html")):
        page.goto(path.as_uri(), wait_until="networkidle" if path.parent.name == "compare" else "load")
        assert page.evaluate(BROKEN_NUMBERS) == [], path


def test_a_reply_that_is_too_long_for_its_page_opens_as_that_text(tmp_path):
    reply = " ".join(map(str, range(HELD_CHARACTERS // 5)))
    with ModelDouble(lambda body: reply) as double:
        problems = write_rows(tmp_path / "problems", [mbpp_row(1)])
        chosen = sets(f"ipo.problems={problems}", "ipo.answers=1", "sandbox=bubblewrap", *double.settings)
        benchseal("run", "ipo", "--out", tmp_path / "run", *chosen)
    (answer,) = site_of(tmp_path, sign(tmp_path / "run", tmp_path / "run.zip")).glob(
        "runs/*/ipo/answer*.html"
    )
    addresses = re.findall(r'href="([^"]*)">Open the whole file', answer.read_text())
    assert {(answer.parent / address).read_text() for address in addresses} == {reply}


def test_a_checkpoint_is_in_the_bundle_where_its_page_says_or_is_said_to_be_withheld(tmp_path):
    run = shared_run("mnist")
    checkpoint = min(run.rglob("*.safetensors")).relative_to(run).as_posix()
    whole, without = sign(run, tmp_path / "a.zip"), sign(run, tmp_path / "b.zip", withhold=[checkpoint])
    site = site_of(tmp_path, whole, without)
    lessons = [site / folder_of(bundle) / "mnist/index.html" for bundle in (whole, without)]
    assert ["Checkpoints withheld: 1 of" in text_of(path) for path in lessons] == [False, True]
    page = next(path for path in lessons[0].parent.iterdir() if checkpoint in path.read_text())
    address, inner = re.search(
        r'href="([^"]*)"[^>]*>the bundle</a>, at <code>([^<]*)', page.read_text()
    ).groups()
    with zipfile.ZipFile(page.parent / address) as archive:
        assert any(name.endswith(f"/{inner}") for name in archive.namelist())


def troubled_runs():
    """Give a stored run for each protocol and way of not being complete."""
    chosen = {}
    for name, files in stored_runs().items():
        for summary in summaries_in([files]):
            is_not_finite = any(None in one.get("metrics", {}).values() for one in summary.get("results", ()))
            if summary["status"] != "complete" or is_not_finite:
                family = summary["protocol"].partition("-")[0]
                chosen[family, summary["status"], is_not_finite] = name, files
    return chosen


def test_the_pages_of_failed_unfinished_and_diverged_runs_say_so(tmp_path):
    troubled = troubled_runs()
    assert {("mnist", "failed", True), ("polyglot", "incomplete", False)} <= troubled.keys()
    bundles = {}
    for number, (name, files) in enumerate(dict(troubled.values()).items()):
        bundles[name] = sign(write_files(tmp_path / str(number), files), tmp_path / f"{number}.zip")
    site = site_of(tmp_path, *bundles.values())
    for path in site.rglob("*.html"):
        assert not re.findall(r".{0,60}\b(?:nan|inf)%|>None<|Cell\(|Markup\(|<generator", text_of(path)), path
    for (_, status, is_not_finite), (name, _) in troubled.items():
        said = " ".join(map(text_of, (site / folder_of(bundles[name])).rglob("*.html")))
        assert ("not finite" if is_not_finite else status) in said, name
