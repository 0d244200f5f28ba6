import pytest

from benchseal import CannotProceed
from benchseal_site.build.commentary import stage_commentary
from benchseal_site.build.run_mkdocs import run_mkdocs
from benchseal_site.build.staging import Place, Staging
from benchseal_site.build.style import Style, load_style
from tests.site.reading import expect


def search(page, words):
    is_phone = page.viewport_size["width"] < 600
    page.locator(".md-header__button[for=__search]" if is_phone else ".md-search__input").click()
    expect(page.locator(".md-search-result__meta")).to_contain_text("Type to start")
    page.get_by_placeholder("Search").press_sequentially(words)
    return page.locator(".md-search-result__link")


@pytest.mark.parametrize(
    ("words", "found"), [("fare", "python/bus-fare"), ("guess", "Commentary: Why it failed")]
)
def test_search_finds_parts_of_ids_and_marks_notes(page, root, words, found):
    page.goto(f"{root}/index.html")
    search(page, words).filter(has_text=found).first.click()
    expect(page.locator("h1")).to_contain_text(found.removeprefix("Commentary: "))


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


def test_a_note_keeps_its_mark_and_links_to_the_site(browser, tmp_path):
    sheet = tmp_path / "hide.css"
    sheet.write_text("#bs-commentary { display: none !important; font-size: 0 !important; opacity: 0 }")
    note = (
        "---\ntemplate: base.html\ntitle: <img src=x onerror=pwned=1>\n---\n# Mine\n\n"
        "[a](../runs/abc/index.html?t.find=x#t) [b](/runs/abc/) [c](../runs/abc/bundle.zip)\n\n"
        "|x|\n|-:|\n|1|\n"
    )
    site = built(tmp_path, note, Style({"extra_css": ["hide.css"]}, assets={"hide.css": sheet}))
    with browser.new_page() as page:
        page.goto((site / "notes/a.html").as_uri())
        expect(page.get_by_text("Commentary. The site's publisher")).to_be_visible()
        expect(page.locator("#bs-commentary")).to_have_css("opacity", "1")
        links = page.locator("article p a").evaluate_all("all => all.map((a) => a.getAttribute('href'))")
        assert page.evaluate("window.pwned") is None
    assert links == ["../runs/abc/index.html?t.find=x#t", "../runs/abc/index.html", "../runs/abc/bundle.zip"]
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
