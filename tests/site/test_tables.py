import csv
import io
import json
import re

from hypothesis import given
from hypothesis import strategies as st

from benchseal_site.build.run_mkdocs import THEME
from benchseal_site.html.markup import ROOT, code, data, link
from benchseal_site.html.tables import MOST_DRAWN, Cell, Table
from benchseal_site.protocols.ipo_units import value
from tests.site.hostile import HOSTILE
from tests.site.reading import expect, first_cells, folder_of

BOTH = ["python/bus-fare", "python/shelf-label"]


def test_filter_and_sort_live_in_the_address(page, root, bundles):
    page.goto(f"{root}/{folder_of(bundles['polyglot'])}/polyglot/index.html")
    tasks = first_cells(page, "tasks")
    for order in (BOTH, BOTH[::-1]):
        page.get_by_role("button", name="Task", exact=True).click()
        expect(tasks).to_have_text(order)
    page.reload()
    expect(tasks).to_have_text(BOTH[::-1])
    page.get_by_label("Filter the rows").fill("BUS")
    page.get_by_label("Language", exact=True).select_option("python")
    tasks.get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("python/bus-fare")
    page.go_back()
    expect(tasks).to_have_text(BOTH[:1])
    expect(page.get_by_label("Filter the rows")).to_have_value("BUS")
    expect(page.get_by_label("Language", exact=True).locator(":checked")).to_have_text("Language: python")
    expect(page.get_by_text("Download all 2 rows as CSV, whatever the filter")).to_be_visible()


def test_a_tile_leads_to_the_failures_and_an_old_link_still_filters(page, site, bundles):
    address = f"{site.as_uri()}/{folder_of(bundles['hostile'])}/polyglot/index.html"
    page.goto(address)
    page.locator(".bs-tile", has_text="Failed").click()
    expect(first_cells(page, "tasks")).to_have_text(BOTH[1:])
    page.goto(f"{address}?Final=passed#tasks")
    expect(first_cells(page, "tasks")).to_have_text(BOTH[:1])


def test_a_phone_is_told_that_a_table_scrolls(page, site, bundles):
    page.goto(f"{site.as_uri()}/{folder_of(bundles['polyglot'])}/polyglot/index.html")
    hint = page.locator(".bs-scroll-hint:has(+ * > table[data-name=tasks])")
    expect(hint).to_be_hidden()
    page.set_viewport_size({"width": 375, "height": 700})
    expect(hint).to_have_text("This table scrolls sideways →")


def test_a_long_table_is_drawn_in_batches_and_filtered_whole(page, site):
    texts = [f"row {number}" for number in range(MOST_DRAWN)] + ["a      b", HOSTILE, "</script><!-- $& x"]
    rows = [(Cell(n, link("x.html", n)), Cell(text, code(text))) for n, text in enumerate(texts)]
    table = str(Table(("Number", "Text"), rows).html(name="long")).replace(ROOT, "up/")
    page.goto(f"{site.as_uri()}/assets/benchseal/tables.js")
    page.set_content(f"<div class=md-typeset>{table}</div>")
    page.add_style_tag(path=THEME / "assets/benchseal/site.css")
    page.add_script_tag(path=THEME / "assets/benchseal/tables.js")
    expect(page.locator("output")).to_have_text("403 of 403; the first 200 are shown")
    page.get_by_role("button", name="Show more (203 left)").click()
    assert page.locator("td code").all_inner_texts() == texts
    assert page.locator("td a").last.get_attribute("href") == "up/x.html"
    page.get_by_label("Filter the rows").fill("399")
    expect(first_cells(page, "long")).to_have_text(["399"])
    assert page.evaluate("window.pwned") is None


@given(st.lists(st.sampled_from(["</script>", "</SCRIPT", "<!--", "<script>", '"', "\\", "a"])).map("".join))
def test_embedded_data_cannot_end_its_element(text):
    inner = str(data([text])).partition(">")[2].removesuffix("</script>")
    assert not re.search("(?i)<(!|/?script)", inner)
    assert json.loads(inner) == [text]


def test_a_cut_value_says_so_and_the_csv_has_it_whole():
    table = Table(("Value",), [(value("x" * 200),), (value("-1"),)])
    assert "40 more characters" in table.html()
    assert list(csv.reader(io.StringIO(table.csv().decode("utf-8-sig"))))[1:] == [["x" * 200], ["-1"]]


def test_a_raw_text_file_opens_as_utf8(page, served, site, bundles):
    raw = site / folder_of(bundles["hostile"]) / "raw"
    log = next(path for path in raw.rglob("*.txt") if "汉字".encode() in path.read_bytes())
    page.goto(f"{served}/{log.relative_to(site)}")
    assert "汉字" in page.locator("pre").inner_text()


def test_a_file_that_a_page_shows_whole_is_not_copied(site, bundles):
    run = site / folder_of(bundles["polyglot"])
    assert list(run.glob("raw/polyglot/units/*/record.json"))
    assert not [path for kind in ("test", "chat") for path in run.glob(f"raw/polyglot/units/*/{kind}-*")]
