"""The front page's table of models by benchmarks, its files, and a run's citation."""

import re
from contextlib import ExitStack

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from benchseal import verify
from benchseal.cli.rank import read_ranking
from benchseal_site.build.published import open_bundles
from benchseal_site.build.staging import Staging
from benchseal_site.html.markup import html
from benchseal_site.pages.citing import citation, latex
from benchseal_site.pages.leaderboards import boards_of
from benchseal_site.pages.overview import overview
from tests.cli import benchseal
from tests.findings import authorship_file, replay_file
from tests.forgery import OTHER_PUBLIC, PUBLIC, sign
from tests.site.reading import expect, folder_of, rows_in


def test_each_cell_has_its_score_standing_and_signer_and_leads_to_its_leaderboard(page, root):
    page.goto(f"{root}/index.html")
    expect(page.locator(".bs-lead").first).to_contain_text("only its publisher's word")
    expect(page.locator(".bs-checked")).to_have_count(0)
    cell = page.locator(".bs-overview td[data-column^='IPO answers']:not(:empty)")
    expect(cell).to_contain_text(re.compile(f"8/20 .*declared.*signed by {re.escape(PUBLIC[:15])}"))
    assert page.evaluate("[window.pwned, document.documentElement.scrollWidth <= innerWidth]") == [None, True]
    cell.get_by_role("link").first.click()
    expect(page.locator(":target")).to_contain_text("IPO answers")


def test_the_files_hold_what_rank_gives(site, bundles):
    tables = read_ranking(list(bundles.values())).tables
    header, *rows = rows_in((site / "results.csv").read_bytes())
    written = sorted((row[header.index("work_sha256")], float(row[header.index("mean")])) for row in rows)
    assert written == sorted(
        (table.work_sha256, row.scores[0].mean) for table in tables for row in table.rows
    )
    posted = MarkdownIt("commonmark").enable("table").render((site / "results.md").read_text())
    assert (posted.count("<th>"), "<img" in posted, "8/20 (40.0%)" in posted) == (
        len(tables) + 1,
        False,
        True,
    )
    lines = [line for line in (site / "results.tex").read_text().splitlines() if line.endswith(r"\\")]
    assert {len(re.findall(r"(?<!\\)&", line)) for line in lines} == {len(tables)}


def test_a_refuted_run_is_not_in_the_table_and_only_a_checked_one_is_ticked(bundles, tmp_path):
    findings = [
        replay_file(bundles["polyglot"], tmp_path / "agreed.json"),
        authorship_file(bundles["polyglot"], tmp_path / "consistent.json"),
        replay_file(bundles["answers"], tmp_path / "refuted.json", "disagreed"),
    ]
    chosen = [bundles[name] for name in ("polyglot", "answers", "items")]
    with ExitStack() as stack:
        runs, _ = open_bundles(stack, chosen, [PUBLIC, OTHER_PUBLIC], findings)
        staging = Staging(tmp_path / "staging", site_url="https://example.org/results/")
        shown = str(html(overview(boards_of(runs), runs, staging)))
        (refuted,) = (run for run in runs if run.verification.path == bundles["answers"])
        cited = str(html(citation(refuted, staging)))
    assert (shown.count("bs-checked"), "8/20" in shown, ">refuted</a>: 1 run" in shown) == (1, False, True)
    assert ("refuted" in cited, "8/20" in cited) == (True, False)
    assert f"url = {{https://example.org/results/{refuted.place.path}}}" in cited


def test_a_citation_has_the_model_score_date_signer_hash_and_address(page, root, bundles):
    report, address = verify(bundles["answers"]), f"{folder_of(bundles['answers'])}/index.html"
    page.goto(f"{root}/{address}")
    plain, bibtex = page.locator("#cite ~ .bs-commands code").all_inner_texts()[:2]
    site = root if root.startswith("http") else "SITE"
    for part in (report.runners["ipo"].model, "8/20", PUBLIC, report.manifest_sha256, f"{site}/{address}"):
        assert part in plain
        assert part in bibtex
    assert re.search(r"date = \{\d{4}-\d\d-\d\d\}", bibtex)


@given(st.text(st.sampled_from("\\{}$&#^_~%[]*<>|a \n")))
def test_no_text_is_a_command_or_a_comment_in_latex(text):
    rest = re.sub(r"\\text[a-z]+\{\}|\\[&%$#_]|\{[\[\]*]\}", "", latex(text))
    assert set(rest) <= {"a", " "}


def test_undated_runs_keep_their_order_when_the_site_is_rebuilt(tmp_path):
    def build(*models):
        for model in models:
            (tmp_path / "quiz.csv").write_text("id,correct,input\n1,1,Why?\n")
            benchseal("import", "quiz.csv", "--out", model, "--model", model, cwd=tmp_path)
            sign(tmp_path / model, tmp_path / f"{model}.zip")
        benchseal("site", *(f"{model}.zip" for model in models), "--key", PUBLIC, "-o", "site", cwd=tmp_path)
        return list(dict.fromkeys(re.findall(r"model-(\w)", (tmp_path / "site/history.html").read_text())))

    assert build("model-c", "model-a", "model-d") == ["c", "a", "d"]
    assert build("model-b") == ["c", "a", "d", "b"]
