import json
import re

from tests.site.hostile import CJK, HOSTILE, MODEL
from tests.site.reading import folder_of


def test_a_number_leads_to_its_record_in_two_clicks(page, root, bundles):
    page.goto(f"{root}/index.html")
    page.locator(f"table a[href*='{folder_of(bundles['polyglot'])}/polyglot']").first.click()
    page.locator("table[data-filter=tasks] tr", has_text="shelf-label").locator("a[href$='.json']").click()
    page.wait_for_url(re.compile("record.json$"))
    record = json.loads(page.locator("pre").text_content())
    assert (record["id"], record["result"]["attempts"][0]["test"]["exit_code"]) == ("python/shelf-label", 0)


def test_a_request_links_to_the_test_log_that_it_quotes(page, root, site, bundles):
    (task,) = site.glob(f"{folder_of(bundles['hostile'])}/polyglot/python-shelf-label-*.html")
    page.goto(f"{root}/{task.relative_to(site)}")
    page.locator("a:visible", has_text="the test log of attempt 1").first.click()
    page.wait_for_url(re.compile("#log-1$"))
    assert "ImportError" in page.locator("#log-1 ~ pre").first.text_content()
    requests = "".join(page.locator(".bs-chat").all_text_contents())
    assert "See the testing errors above" in requests
    assert "ImportError" not in requests


def test_every_page_fits_a_phone_and_hostile_text_has_no_effect(page, site, bundles):
    page.set_viewport_size({"width": 375, "height": 700})
    seen = ""
    for path in sorted(site.rglob("*.html")):
        page.goto(path.as_uri())
        assert page.evaluate("[window.pwned, document.documentElement.scrollWidth]") == [None, 375], path
        assert not page.locator("[onerror], [onclick], [href^=javascript]").count(), path
        seen += page.locator("article").text_content()
    for text in (HOSTILE, CJK, MODEL, "characters left out here"):
        assert text in seen
