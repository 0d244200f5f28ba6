import itertools
import json
import re

from hypothesis import given
from hypothesis import strategies as st

from benchseal.analysis.spreadsheet import to_csv
from benchseal_site.html.markup import ROOT, code, data, link, visible
from benchseal_site.html.tables import MOST_DRAWN, Cell, Table, csv_link
from benchseal_site.protocols.ipo_units import value
from tests.site.hostile import CJK, HOSTILE, LONG, MODEL
from tests.site.reading import downloaded, expect, first_cells, folder_of, rows_in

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
    name, file = downloaded(page, page.get_by_text("Download the one row that matches as CSV"))
    assert (name, [row[0] for row in rows_in(file)]) == ("tasks.csv", ["Task", BOTH[0]])
    page.get_by_label("Filter the rows").fill("")
    _, file = downloaded(page, page.locator(".bs-csv[value='tasks.csv']"))
    assert [row[0] for row in rows_in(file)] == ["Task", *BOTH[::-1]]


def test_a_tile_leads_to_the_failures(page, root, bundles):
    address = f"{root}/{folder_of(bundles['hostile'])}/polyglot/index.html"
    page.goto(address)
    page.locator(".bs-tile", has_text="Failed").click()
    expect(first_cells(page, "tasks")).to_have_text(BOTH[1:])


def test_a_phone_is_told_that_a_table_scrolls(page, root, bundles):
    page.goto(f"{root}/{folder_of(bundles['polyglot'])}/polyglot/index.html")
    hint = page.locator(".bs-scroll-hint:has(+ * > table[data-name=tasks])")
    expect(hint).to_have_text(
        "This table scrolls sideways →" if page.viewport_size["width"] < 600 else "This table scrolls"
    )
    expect(hint).to_be_visible(visible=page.viewport_size["width"] < 600)


def show(page, root, table, name=None):
    """Put a table and its download button on a page of the site."""
    page.goto(f"{root}/check.html")
    content = str(table.html(name=name) + csv_link("table.csv", table)).replace(ROOT, "up/")
    page.locator("article").evaluate(
        "(box, content) => { box.innerHTML = content; enhanceTables(box) }", content
    )


def test_a_long_table_is_drawn_in_batches_and_filtered_whole(page, root):
    texts = [f"row {number}" for number in range(MOST_DRAWN)] + ["a      b", HOSTILE, "</script><!-- $& x"]
    rows = [(Cell(n, link("x.html", n)), Cell(text, code(text))) for n, text in enumerate(texts)]
    show(page, root, Table(("Number", "Text"), rows), "long")
    expect(page.locator("output")).to_have_text("403 of 403; the first 200 are shown")
    page.get_by_role("button", name="Show more (203 left)").click()
    assert page.locator("td code").all_inner_texts() == texts
    assert page.locator("td a").last.get_attribute("href") == "up/x.html"
    page.get_by_label("Filter the rows").fill("399")
    expect(first_cells(page, "long")).to_have_text(["399"])
    assert page.evaluate("window.pwned") is None
    page.get_by_label("Filter the rows").fill("")
    _, file = downloaded(page, page.locator(".bs-csv"))
    assert file.removeprefix(b"\xef\xbb\xbf") == to_csv(("Number", "Text"), enumerate(texts))


def test_back_returns_to_the_same_row_of_a_long_table(page, site, served):
    rows = [(Cell(n, link("check.html", f"row {n}")), "text") for n in range(3 * MOST_DRAWN)]
    drawn = str(Table(("Number", "Text"), rows).html(name="long", kind="long")).replace(ROOT, "")
    whole = re.sub("(?s)<h1>.*</article>", lambda _: f"{drawn}</article>", (site / "check.html").read_text())
    page.route("**/long.html*", lambda route: route.fulfill(body=whole, content_type="text/html"))
    page.goto(f"{served}/long.html")
    page.get_by_role("button", name="Show more").click()
    row = page.get_by_role("link", name="row 900", exact=True)
    row.click()
    expect(page.locator("h1")).to_have_text("Check a bundle")
    page.go_back()
    expect(row).to_be_in_viewport()


@given(st.lists(st.sampled_from(["</script>", "</SCRIPT", "<!--", "<script>", '"', "\\", "a"])).map("".join))
def test_embedded_data_cannot_end_its_element(text):
    inner = str(data([text])).partition(">")[2].removesuffix("</script>")
    assert not re.search("(?i)<(!|/?script)", inner)
    assert json.loads(inner) == [text]


def test_the_csv_is_what_export_would_write_with_cut_values_whole(page, root):
    texts = [
        "".join(signs)
        for signs in itertools.product(["=", "-", "1", ";", "\t", "\n", " ", '"', ","], repeat=3)
    ]
    texts += [MODEL, CJK, "x" * 200, "-1", "-1.5e-07", "a      b", "\x1b"]
    numbers = itertools.cycle([-1, 0.25, None, 12345, -1e-09])
    rows = list(zip(texts, numbers, strict=False))
    show(page, root, Table(("=Text", "Number"), [(value(text), number) for text, number in rows]))
    expect(page.get_by_text("and 40 more characters")).to_be_attached()
    due = to_csv(("=Text", "Number"), [(visible(text), number) for text, number in rows])
    assert downloaded(page, page.locator(".bs-csv")) == ("table.csv", b"\xef\xbb\xbf" + due)


def test_a_long_text_unfolds_and_a_huge_one_opens_whole_as_utf8(page, root, site, bundles):
    run = site / folder_of(bundles["hostile"])
    (task,), (trial,) = run.glob("polyglot/python-shelf-label-*.html"), run.glob("anchors/img-*.html")
    page.goto(f"{root}/{task.relative_to(site)}")
    reply = page.locator("pre:visible", has_text="The middle.").first
    assert "The middle." not in reply.inner_text()
    reply.get_by_text("more characters").click()
    assert "The middle." in reply.inner_text()
    assert LONG in re.sub("Show [0-9,]+ more characters", "", reply.text_content())
    page.get_by_role("link", name="Raw record").click()
    expect(page.locator("pre")).to_contain_text(CJK)
    page.goto(f"{root}/{trial.relative_to(site)}")
    page.get_by_role("link", name="Open the whole file").click()
    page.wait_for_url(re.compile(r"\.txt$"))
    assert re.search(f"(?s){CJK}.*\n10000\n", page.locator("pre").text_content())
