"""Leaderboards, trust, comparisons and history, on runs whose scores are known."""

import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchseal import verify
from benchseal.analysis.pace import speedup
from benchseal.analysis.scores import Score, paired
from benchseal.cli.rank import read_ranking
from benchseal.cli.reading import read_runs
from benchseal.format.records import plain
from benchseal_site.build.run_mkdocs import THEME
from benchseal_site.html.badge import MOST_WIDTH, badge
from tests.forgery import PUBLIC
from tests.site.hostile import NAME
from tests.site.reading import expect, folder_of


def name_of(bundle):
    return folder_of(bundle).removeprefix("runs/")


def test_the_front_page_ranks_as_rank_does(page, root, bundles):
    ranking = plain(read_ranking(list(bundles.values()), []))
    page.goto(f"{root}/index.html")
    assert page.locator(".bs-leaderboard").count() == len(ranking["tables"])
    for table in ranking["tables"]:
        board = page.locator(f".bs-leaderboard:has(#best-{table['work_sha256'][:12]})")
        shown = board.locator("td[data-column=Score]").evaluate_all(
            "all => all.map((td) => +td.dataset.value)"
        )
        assert shown == [row["scores"][0]["mean"] for row in table["rows"]]
    polyglot = page.locator(".bs-leaderboard", has_text="Polyglot")
    expect(polyglot.locator("td[data-column=Score]")).to_have_text(["1/2 (50.0%)"] * 2)
    expect(polyglot).to_contain_text("Too few tasks to tell")
    expect(polyglot.get_by_role("img", name="Score against")).to_be_visible()
    expect(polyglot.get_by_text("authorship only declared")).to_have_count(2)


def test_trust_is_explained_and_each_mark_leads_to_its_meaning(page, root, bundles):
    page.goto(f"{root}/index.html")
    expect(page.locator(".bs-trust code")).to_have_text(PUBLIC)
    expect(page.locator(".bs-trust")).to_contain_text("means only that whoever built this site gave that key")
    page.goto(f"{root}/{folder_of(bundles['polyglot'])}/index.html")
    marks = page.locator("#chain + dl dd").last.get_by_role("link")
    targets = marks.evaluate_all("all => all.map((link) => link.hash)")
    assert list(dict.fromkeys(targets)) == [
        "#signed",
        "#recomputed",
        "#standing",
        "#replayed",
        "#authorship",
        "#timestamp",
    ]
    marks.last.click()
    expect(page.locator(":target")).to_have_text("Timestamp")


def test_a_strangers_dispute_reaches_the_chain_and_leaves_the_badge(page, root, bundles):
    page.goto(f"{root}/index.html")
    expect(page.locator(".bs-leaderboard").get_by_text("1 of 2 replayed by an unknown key")).to_be_visible()
    expect(page.get_by_text("disputed by an unknown key").first).to_be_visible()
    page.goto(f"{root}/{folder_of(bundles['hostile'])}/index.html")
    expect(page.locator(".bs-notice.bs-warn").last).to_contain_text("python/bus-fare: a replay disagrees")
    picture = page.locator("img[src$='badge-polyglot.svg']")
    page.wait_for_load_state()
    assert picture.evaluate("(image) => image.width > 0 && image.width === image.naturalWidth")
    page.goto(picture.evaluate("(image) => image.src"))
    expect(page.locator("rect").first).to_have_css("fill", "rgb(36, 41, 47)")


def test_an_imported_run_shows_no_time_and_offers_no_check_that_cannot_be_made(page, site, bundles):
    page.goto(f"{site.as_uri()}/index.html")
    board = page.locator(".bs-leaderboard", has_text="imported; grading was not checked").first
    expect(board.locator("td[data-column=Score]")).to_have_count(1)
    expect(board.locator("td[data-column=Seconds]")).to_have_count(0)
    board.get_by_role("link", name="grading and model not checked").click()
    expect(page.locator(":target")).to_have_text("Imported")
    pages = "".join(path.read_text() for path in (site / folder_of(bundles["imported"])).rglob("*.html"))
    assert pages and not re.search('(?i)id="environment"|authorship|replay', pages)


def test_the_number_beside_a_model_is_its_own_score(page, root, bundles):
    summary = verify(bundles["answers"]).runners["ipo"].summary
    correct, asked = (
        sum(kind[count] for kind in summary["accuracy"].values()) for count in ("correct", "asked")
    )
    assert correct / asked != summary["references_passed"] / summary["problems"]
    run = folder_of(bundles["answers"])
    page.goto(f"{root}/index.html?runs.sort=-Result")
    results = page.locator("table[data-name=runs] td[data-column=Result]")
    own = results.filter(has=page.locator(f"a[href*='{run}']"))
    expect(own.locator("strong")).to_contain_text(f"{correct}/{asked} (")
    assert float(own.get_attribute("data-rank")) == correct / asked
    ranks = results.evaluate_all("all => all.map((cell) => +cell.dataset.rank)")
    assert ranks == sorted(ranks, reverse=True)
    # That model also took part in a run of anchor tasks, which are not its score.
    expect(page.locator("tr:has(a[href*='/anchors/'])", has_text="HYPERLINK")).to_have_count(0)
    page.goto(f"{root}/{run}/index.html")
    expect(page.locator(".bs-cards .bs-value")).to_contain_text(f"{correct}/{asked} (")
    page.goto(f"{root}/{run}/badge-ipo.svg")
    expect(page.locator("text").first).to_contain_text(f"{correct}/{asked} (")


def test_two_like_runs_are_compared_and_each_flip_agrees_with_its_page(page, root, bundles):
    before, after = name_of(bundles["polyglot"]), name_of(bundles["hostile"])
    page.goto(f"{root}/runs/{after}/index.html")
    page.get_by_role("link", name="Compare with another run").click()
    page.wait_for_url(re.compile(f"before={before}"))
    page.reload()
    expect(page.locator(".bs-lead").first).to_contain_text(
        "1/2 (50.0%) before; 1/2 (50.0%) after. The difference is not significant"
    )
    assert page.evaluate("[window.pwned, document.documentElement.scrollWidth <= innerWidth]") == [None, True]
    expect(page.locator("#bs-comparison")).to_contain_text("The solutions are identical in 0 of 2 tasks.")
    polyglot = (read_runs([bundles[name]])[0] for name in ("polyglot", "hostile"))
    faster = speedup(*(next(result for result in run if result.runner == "polyglot") for run in polyglot))
    expect(page.locator("#bs-comparison")).to_contain_text(f"a task is {faster}".replace(",", ""))
    expect(page.locator("#bs-benchmark option:checked")).to_contain_text("Polyglot: 2 tasks")
    expect(page.locator("#bs-after option:checked")).to_contain_text(NAME)
    flip = page.locator("table[data-name] tr", has_text="final passes").filter(has_text="shelf-label")
    expect(flip).to_contain_text("lost")
    page.select_option("#bs-after", before)
    expect(flip).to_contain_text("gained")
    for label in ("failed", "passed"):
        flip.get_by_role("link", name=label).click()
        expect(page.locator("h1 + p")).to_contain_text(f"Final {label}")
        page.go_back()


def test_unlike_runs_are_never_compared(page, root, bundles):
    for before in ("gone", name_of(bundles["mnist"])):
        page.goto(f"{root}/compare/index.html?before={before}&after={name_of(bundles['polyglot'])}")
        expect(page.locator("#bs-comparison")).to_contain_text("Not compared")
        expect(page.locator("#bs-comparison table")).to_have_count(0)
    offered = page.locator("#bs-before option").evaluate_all("all => all.map((option) => option.value)")
    assert name_of(bundles["hostile"]) in offered and name_of(bundles["mnist"]) not in offered


def test_history_has_only_like_work_and_agrees_with_the_run_pages(page, root):
    page.goto(f"{root}/history.html")
    expect(page.locator("article h2")).to_contain_text(["Polyglot: 2 tasks"])
    scores = page.locator("td[data-column='Final passes'] a")
    expect(scores).to_have_text(["1/2 (50.0%)"] * 2)
    expect(page.locator("table[data-name] tbody tr", has_text="python/")).to_have_count(2)
    scores.first.click()
    expect(page.locator(".bs-tile", has_text="final passes").locator(".bs-value")).to_have_text("1/2 (50.0%)")


def test_the_browser_compares_as_compare_does(page):
    page.add_script_tag(path=THEME / "assets/benchseal/paired.js")
    numbers = st.integers(-50, 50).map(lambda number: number / 8)
    shares = st.integers(0, 4).map(lambda passes: passes / 4)

    def check(pairs, is_verdict, lower):
        sides = [{str(task): pair[side] for task, pair in enumerate(pairs)} for side in (0, 1)]
        due = paired(*(Score("s", values, is_verdict, lower) for values in sides))
        scores = [{"values": values, "isVerdict": is_verdict, "lowerIsBetter": lower} for values in sides]
        found = page.evaluate("(text) => paired(...JSON.parse(text))", json.dumps(scores))
        assert (tuple(found["gained"]), tuple(found["lost"])) == (due.gained, due.lost)
        assert found["p"] == pytest.approx(due.p_value, abs=1e-9)
        assert found["interval"] == (
            due.interval and pytest.approx([due.interval.low, due.interval.high], abs=1e-6)
        )

    @settings(max_examples=60)
    @given(st.data(), st.booleans(), st.booleans())
    def any_scores(data, is_verdict, lower):
        value = data.draw(st.sampled_from([st.booleans(), shares])) if is_verdict else numbers
        check(data.draw(st.lists(st.tuples(value, value), min_size=1, max_size=30)), is_verdict, lower)

    any_scores()
    check([(True, False)] * 620 + [(False, True)] * 560, True, False)


@given(st.lists(st.text("Wi 汉", min_size=1, max_size=90), min_size=1, max_size=5), st.booleans())
def test_a_badge_fits_a_phone_and_bad_news_colours_it(texts, is_bad):
    last = ("a replay disagrees", "bad") if is_bad else ("not replayed", "absent")
    drawn = ElementTree.fromstring(badge([*((text, None) for text in texts), last]))
    assert int(drawn.get("width")) <= MOST_WIDTH
    assert (drawn.find(".//{*}rect").get("fill") == "#c21f12") == is_bad
