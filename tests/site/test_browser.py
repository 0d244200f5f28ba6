import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from benchseal import verify
from tests.forgery import OTHER_PUBLIC, PUBLIC
from tests.site.hostile import CJK, HOSTILE, MODEL

expect.set_options(timeout=30_000)


def folder_of(bundle):
    return f"runs/{verify(bundle).manifest_sha256[:12]}"


def shown_tasks(page):
    return page.locator("table[data-filter=tasks] tbody tr:visible td:first-child")


def test_a_number_leads_to_its_record_in_two_clicks(page, served, bundles):
    page.goto(f"{served}/index.html")
    page.locator(f"table a[href*='{folder_of(bundles['polyglot'])}/polyglot']").first.click()
    page.locator("table[data-filter=tasks] tr", has_text="shelf-label").locator("a[href$='.json']").click()
    page.wait_for_url(re.compile("record.json$"))
    record = json.loads(page.locator("pre").inner_text())
    assert (record["id"], record["result"]["attempts"][0]["test"]["exit_code"]) == ("python/shelf-label", 0)


def test_tasks_are_sorted_and_filtered(page, site, bundles):
    page.goto(f"{site.as_uri()}/{folder_of(bundles['polyglot'])}/polyglot/index.html")
    for order in (["python/bus-fare", "python/shelf-label"], ["python/shelf-label", "python/bus-fare"]):
        page.get_by_role("button", name="Task", exact=True).click()
        expect(shown_tasks(page)).to_have_text(order)
    page.get_by_label("Filter the rows").fill("BUS")
    expect(shown_tasks(page)).to_have_text(["python/bus-fare"])
    page.locator(".bs-tile", has_text="Audited").click()
    expect(shown_tasks(page)).to_have_text(["python/shelf-label"])


def test_search_works_from_disk(page, site):
    page.goto(f"{site.as_uri()}/index.html")
    page.get_by_placeholder("Search").click()
    expect(page.locator(".md-search-result__meta")).to_contain_text("Type to start")
    page.get_by_placeholder("Search").press_sequentially("lenet")
    page.locator(".md-search-result__link", has_text="lenet/41").first.click()
    expect(page.locator("h1")).to_contain_text("lenet/41")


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


def verdict(page, site, bundle, key=PUBLIC):
    page.goto(f"{site.as_uri()}/check.html")
    page.fill("#bs-key", key)
    page.set_input_files("#bs-folder" if bundle.is_dir() else "#bs-zip", bundle)
    shown = page.locator("#bs-verdict")
    expect(shown).to_have_attribute("data-verdict", re.compile("intact|untrusted|failed|unchecked"))
    return shown.get_attribute("data-verdict"), shown.inner_text()


@pytest.mark.parametrize(("key", "due"), [(PUBLIC, "intact"), ("", "untrusted"), (OTHER_PUBLIC, "failed")])
def test_the_checking_page_trusts_only_the_key_that_it_is_given(page, site, bundles, key, due):
    assert verdict(page, site, bundles["mnist"], key)[0] == due


@pytest.mark.parametrize("name", ["data/ipo/summary.json", "data/added.txt", "manifest-sha256.txt"])
def test_the_checking_page_names_a_change(page, site, bundles, tmp_path, name):
    with zipfile.ZipFile(bundles["ipo"]) as archive:
        archive.extractall(tmp_path)
    (bag,) = tmp_path.iterdir()
    assert verdict(page, site, bag)[0] == "intact"
    with (bag / name).open("a") as file:
        file.write(" ")
    with zipfile.ZipFile(tmp_path / "changed.zip", "w") as archive:
        for path in bag.rglob("*"):
            archive.write(path, path.relative_to(tmp_path))
    for changed in (bag, tmp_path / "changed.zip"):
        found, said = verdict(page, site, changed)
        assert found == "failed"
        assert name.removeprefix("data/") in said
