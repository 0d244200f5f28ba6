import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.forgery import PUBLIC, sign
from tests.runs import shared_run

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_a_plain_install_of_the_wheel_verifies_and_names_the_extra_for_the_rest(tmp_path):
    def uv(*arguments):
        subprocess.run([find_uv_bin(), *arguments], cwd=tmp_path, check=True)

    uv("build", "--wheel", "-o", ".", ROOT)
    uv("venv", "--python", sys.executable, "plain")
    uv("pip", "install", "--python", "plain", *tmp_path.glob("*.whl"))
    installed = {path.name for path in tmp_path.glob("plain/lib/*/site-packages/*")}
    assert "benchseal_site" in installed
    assert not installed & {"torch", "docker", "mkdocs", "matplotlib"}

    def plain(*arguments):
        return subprocess.run([tmp_path / "plain/bin/benchseal", *arguments], capture_output=True, text=True)

    bundle = sign(shared_run("mnist"), tmp_path / "b.zip")
    assert (
        plain("verify", bundle, "--key", PUBLIC).returncode
        == plain("compare", bundle, bundle).returncode
        == 0
    )
    refused = plain("site", bundle, "-o", tmp_path / "site")
    assert refused.returncode == 2
    assert 'pip install ".[all]"' in refused.stderr


@pytest.mark.parametrize(
    ("package", "others"),
    [("bundle", "runners|site"), ("runners", "site"), ("site", "runners")],
)
def test_imports_go_one_way(package, others):
    pattern = re.compile(rf"^\s*(from|import) benchseal_({others})\b", re.MULTILINE)
    assert not [path for path in (ROOT / package).rglob("*.py") if pattern.search(path.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


def test_the_reference_pages_are_fresh():
    for name, text in runpy.run_path(ROOT / "docs/write_reference.py")["pages"]().items():
        assert (ROOT / "docs" / name).read_text() == text, "run nox -s reference"
