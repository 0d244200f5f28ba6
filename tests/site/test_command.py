import html
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal import BadEvidence
from benchseal.cli import invoke
from benchseal_site import command
from benchseal_site.build.published import open_bundles
from benchseal_site.build.raw_files import served_name
from benchseal_site.html.markup import tag, visible
from tests.cli import benchseal
from tests.forgery import OTHER_PUBLIC, PUBLIC, edit_json, sign
from tests.runs import copied_run, shared_run
from tests.site.reading import folder_of

ROOT = Path(__file__).parents[2]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_no_link_is_broken(site):
    links = 0
    for page in site.rglob("*.html"):
        for address in re.findall(r'(?:href|src)="([^"]*)"', page.read_text()):
            parts = urlsplit(html.unescape(address))
            target = page.parent / unquote(parts.path) if parts.path else page
            assert not parts.scheme and target.exists(), (page, address)
            assert not parts.fragment or f'id="{unquote(parts.fragment)}"' in target.read_text(), (
                page,
                address,
            )
            links += 1
    assert links > 1000


def test_several_runs_get_comparisons_and_notes_are_marked(site):
    assert "python/shelf-label" in (site / "history.html").read_text()
    assert "Score by round" in (site / "history.html").read_text()
    assert "Commentary. The site" in (site / "notes/why.html").read_text()


def test_pictures_run_nothing(site):
    assert not [path for path in site.rglob("*.svg") if re.search("<(script|img)", path.read_text())]


def test_a_third_party_builds_the_same_site_and_its_download_verifies(bundles, tmp_path):
    assert invoke(["site", str(bundles["mnist"]), "--key", PUBLIC, "-o", str(tmp_path / "ours")]) == 0
    (download,) = (tmp_path / "ours").rglob("*.zip")
    benchseal("site", download, "--key", PUBLIC, "-o", tmp_path / "theirs")
    assert contents(tmp_path / "ours") == contents(tmp_path / "theirs")


def test_beside_the_zips_lie_only_files_that_a_page_links_to_and_does_not_hold(site, bundles):
    assert list(site.rglob("*.csv")) == [site / "results.csv"]
    raw = {path.name for path in site.glob(f"{folder_of(bundles['hostile'])}/raw/polyglot/units/*")}
    assert [name.rpartition("_")[2] for name in raw] == ["record.json"] * 2
    assert not list(site.glob("runs/*/raw/ipo/units/*log*"))
    (task,) = site.glob(f"{folder_of(bundles['polyglot'])}/polyglot/python-shelf-label-*.html")
    assert "exactly as in the reply above" in task.read_text()
    (problem, *_) = sorted(site.glob(f"{folder_of(bundles['ipo'])}/ipo/*1-*.html"))
    assert problem.read_text().count("(the program above)") > 1


@pytest.mark.parametrize("extra", ["nothing", "comment", "litter"])
def test_the_download_holds_only_what_was_signed(bundles, tmp_path, extra):
    given = Path(shutil.copy(bundles["anchors"], tmp_path))
    with zipfile.ZipFile(given, "a") as archive:
        if extra == "comment":
            archive.comment = b"unsigned"
        if extra == "litter":
            archive.writestr(f"{archive.namelist()[0].partition('/')[0]}/.DS_Store", "unsigned")
    with ExitStack() as stack:
        (run,), _ = open_bundles(stack, [given], [], [])
        run.download.write(tmp_path / "offered.zip")
    assert (tmp_path / "offered.zip").read_bytes() == bundles["anchors"].read_bytes()


def test_a_zip_that_changes_after_it_was_verified_is_not_offered(bundles, tmp_path):
    given = Path(shutil.copy(bundles["anchors"], tmp_path))
    with ExitStack() as stack:
        (run,), _ = open_bundles(stack, [given], [], [])
        data = bytearray(given.read_bytes())
        data[80] ^= 1
        given.write_bytes(data)
        with pytest.raises(BadEvidence, match="was changed while the site was built"):
            run.download.write(tmp_path / "offered.zip")


def test_without_a_trusted_key_every_page_says_so(bundles, site, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/mine.md").write_text("# Mine")
    assert (
        invoke(
            ["site", *map(str, (bundles["anchors"], "--notes", tmp_path / "notes", "-o", tmp_path / "site"))]
        )
        == 0
    )
    assert (tmp_path / "site/notes/mine.html").exists()
    pages = [page.read_text() for page in (tmp_path / "site").rglob("*.html")]
    assert {"No trusted key was given" in page for page in pages} == {True}
    assert "No trusted key was given" not in (site / "index.html").read_text()


def test_only_a_bundle_that_verifies_is_rendered(bundles, tmp_path):
    run = copied_run("anchors", tmp_path / "run")
    edit_json(run / "anchors/summary.json", lambda summary: summary.update(passed=3))
    for source, key, code in [
        (sign(run, tmp_path / "forged.zip"), PUBLIC, 1),
        (bundles["anchors"], OTHER_PUBLIC, 1),
        (shared_run("anchors"), PUBLIC, 2),
    ]:
        benchseal("site", source, "--key", key, "-o", tmp_path / "site", expect=code)
    assert not (tmp_path / "site").exists()


def test_only_a_folder_that_benchseal_made_is_replaced(bundles, tmp_path):
    build = ("site", bundles["anchors"], "-o", tmp_path / "site")
    assert [invoke([*map(str, build)]) for _ in range(2)] == [0, 0]
    (tmp_path / "site/CNAME").write_text("mine")
    assert "CNAME" in benchseal(*build, expect=2).stderr
    assert "not a site that benchseal made" in benchseal(*build[:-1], tmp_path, expect=2).stderr
    assert (tmp_path / "site/CNAME").read_text() == "mine"


@pytest.fixture
def checkout(tmp_path):
    shutil.copy(ROOT / "mkdocs.yml", tmp_path)
    (tmp_path / "site/benchseal_site").mkdir(parents=True)
    (tmp_path / "site/benchseal_site/source.py").write_text("kept")
    return tmp_path


def test_the_root_file_styles_the_site(bundles, checkout):
    style = checkout / "mkdocs.yml"
    style.write_text(style.read_text().replace("Benchmark evidence", "Our <lab>"))
    benchseal("site", bundles["anchors"], "-o", "out/site", cwd=checkout)
    assert "Our &lt;lab&gt;" in (checkout / "out/site/index.html").read_text()


@pytest.mark.parametrize(
    ("options", "code"), [("--strict", 0), ("-d site", 1), ("-d site/inner", 1), ("-d .", 1)]
)
def test_no_mkdocs_command_writes_into_the_source_folder(checkout, options, code):
    before = contents(checkout / "site")
    done = subprocess.run([sys.executable, "-m", "mkdocs", "build", *options.split()], cwd=checkout)
    assert (done.returncode, contents(checkout / "site")) == (code, before)


def test_the_pages_workflow_is_accepted():
    if not shutil.which("actionlint"):
        pytest.skip("needs actionlint")
    assert subprocess.run(["actionlint", ROOT / "examples/pages.yml"]).returncode == 0


@given(st.text() | st.text("<>&\"'/= a"))
def test_text_stays_text(text):
    inner = str(tag("p", text)).removeprefix("<p>").removesuffix("</p>")
    assert not set(inner) & set("<>\"'")
    assert html.unescape(inner) == visible(text) or not text.isprintable()


@given(st.from_regex(r"[a-zA-Z.%<]{1,8}(\.(html|svg|php|js|png|json|md)){0,2}", fullmatch=True))
def test_a_raw_file_is_served_under_a_name_that_nothing_runs(name):
    assert re.fullmatch(r"[\w-]+\.(txt|json)", served_name(name, b"<script>"))


def test_a_bundle_of_plain_files_gets_a_page(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/scores.csv").write_text("1")
    bundle = sign(tmp_path / "own", tmp_path / "own.zip", kind="files")
    assert invoke(["site", str(bundle), "--key", PUBLIC, "-o", str(tmp_path / "site")]) == 0
    (address,) = re.findall(r'href="(files/[^"]*)"', (tmp_path / "site/index.html").read_text())
    assert "scores.csv" in (tmp_path / "site" / address).read_text()


def test_a_large_site_gets_a_warning(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(command, "LARGE_SITE_BYTES", 10**5)
    assert invoke(["site", str(ROOT / "tests/frozen/v1/bundle.zip"), "-o", str(tmp_path / "site")]) == 0
    assert "GitHub Pages" in capsys.readouterr().err
