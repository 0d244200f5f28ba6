import re

import pytest

from benchseal import CannotProceed
from benchseal_site.build.commentary import stage_commentary
from benchseal_site.build.run_mkdocs import run_mkdocs
from benchseal_site.build.staging import Place, Staging
from benchseal_site.build.style import Style, load_style
from tests.site.hostile import NAME
from tests.site.reading import expect, first_cells, folder_of


@pytest.mark.parametrize(
    ("words", "first"),
    [("polyglot", "/index.html?.*#best-"), ("Tiny2.5-coder", "/index.html?.*#best-"), ("lint", "#lint$")],
)
def test_search_gives_leaderboards_and_runs_before_single_tasks(page, site, words, first):
    page.goto(f"{site.as_uri()}/index.html")
    page.locator(".md-search__input").click()
    expect(page.locator(".md-search-result__meta")).to_contain_text("Type to start")
    page.get_by_placeholder("Search").fill(words)
    page.keyboard.press("End")
    expect(page.locator(".md-search-result__item").first).to_be_visible()
    items = page.locator(".md-search-result__item").evaluate_all(
        "all => all.map((item) => [...item.querySelectorAll('a')].map((link) => link.href))"
    )
    assert any(re.search(first, address) for address in items[0])
    is_task = ["index.html" not in addresses[0] for addresses in items]
    assert is_task == sorted(is_task)


def test_search_finds_models_runs_and_parts_of_ids_and_marks_notes(page, root, bundles):
    page.goto(f"{root}/index.html")
    is_phone = page.viewport_size["width"] < 600
    page.locator(".md-header__button[for=__search]" if is_phone else ".md-search__input").click()
    expect(page.locator(".md-search-result__meta")).to_contain_text("Type to start")
    run = folder_of(bundles["hostile"])
    for words, address in [
        ("Tiny2.5-coder", f"{run}/index.html"),
        ("fare", f"{run}/polyglot/python-bus-fare"),
        ("q8_0", f"{run}/index.html"),
        ("guess", "notes/why.html"),
    ]:
        page.get_by_placeholder("Search").fill(words)
        page.keyboard.press("End")
        found = page.locator(f".md-search-result__link[href*='{address}']").first
        expect(found).to_be_visible()
    expect(found).to_contain_text("Commentary: ")
    found.click()
    expect(page.locator("h1")).to_have_text("Why it failed")


def test_a_note_keeps_its_mark_and_links_to_the_site(page, root):
    page.goto(f"{root}/notes/why.html")
    expect(page.get_by_text("Commentary. The site's publisher")).to_be_visible()
    expect(page.locator("#bs-commentary")).to_have_css("opacity", "1")
    assert page.evaluate("window.pwned") is None
    page.get_by_role("link", name="this run").click()
    expect(page.locator("h1")).to_have_text(NAME)
    page.go_back()
    page.get_by_role("link", name="its failures").click()
    expect(first_cells(page, "tasks")).to_have_text(["python/shelf-label"])


def built(tmp_path, note, style=None):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.md").write_text(note)
    staging = Staging(tmp_path / "staging")
    staging.page(Place("Front", "index.html"))
    staging.page(Place("Run", "runs/abc/index.html"))
    staging.file("runs/abc/bundle.zip", b"")
    navigation = ["index.md", *stage_commentary(tmp_path / "notes", staging)]
    run_mkdocs(staging, style or Style(), navigation, tmp_path / "site", trusted=True)
    return tmp_path / "site"


def test_a_note_links_to_a_download_and_without_an_address_there_is_no_sitemap(tmp_path):
    site = built(tmp_path, "[c](/runs/abc/bundle.zip)")
    assert 'href="../runs/abc/bundle.zip"' in (site / "notes/a.html").read_text()
    assert not (site / "sitemap.xml").exists()


@pytest.mark.parametrize(
    ("note", "cause"),
    [
        ("<style>div { display: none }</style>", "holds <style>"),
        ('<p style="position: fixed">x</p>', "holds <p style"),
        ("[x](../runs/gone/index.html)", "which is not on this site"),
        ("[x](b.md)", "which is not on this site"),
    ],
)
def test_a_note_that_could_hide_its_mark_or_has_a_broken_link_is_refused(tmp_path, note, cause):
    with pytest.raises(CannotProceed, match=cause):
        built(tmp_path, note)


def test_with_an_address_the_sitemap_and_canonical_links_are_filled_in(tmp_path):
    site = built(tmp_path, "# Mine", Style({"site_url": "https://example.org/e/"}))
    address = "https://example.org/e/runs/abc/index.html"
    assert f"<loc>{address}</loc>" in (site / "sitemap.xml").read_text()
    assert "<loc>https://example.org/e/notes/a.html</loc>" in (site / "sitemap.xml").read_text()
    assert f'rel="canonical" href="{address}"' in (site / "runs/abc/index.html").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("theme: readthedocs", "the theme readthedocs"),
        ("theme: {palette: {primary: octarine}}", "Choose from: amber"),
        ("theme: {icon: {logo: material/nope}}", "the icon material/nope"),
        ("extra_css: [outside.css]", "loads https://example.org/f.css"),
        ("extra_css: [index.md]", "take the place"),
    ],
)
def test_a_style_that_cannot_be_applied_is_an_error(tmp_path, text, cause):
    (tmp_path / "outside.css").write_text("@import url('https://example.org/f.css');")
    (tmp_path / "index.md").touch()
    (tmp_path / "style.yml").write_text(f"docs_dir: .\n{text}")
    with pytest.raises(CannotProceed) as refusal:
        load_style(tmp_path / "style.yml", None)
    assert cause in str(refusal.value)


def test_keys_without_an_effect_are_named(tmp_path):
    (tmp_path / "style.yml").write_text(
        "site_nmae: x\ntheme: {features: [], palette: {primary: deep purple}}"
    )
    assert load_style(tmp_path / "style.yml", None).ignored == ("site_nmae", "theme.features")
