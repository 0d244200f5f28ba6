import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.anchors.small_run import write_task
from tests.forgery import PUBLIC, sign
from tests.imported.files import inspect_log, write_eval
from tests.runs import shared_run

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]


def test_a_plain_install_of_the_wheel_verifies_and_names_the_extra_for_the_rest(tmp_path):
    def uv(*arguments):
        subprocess.run([find_uv_bin(), *arguments], cwd=tmp_path, check=True)

    uv("build", "--wheel", "-o", ".", ROOT)
    uv("venv", "--python", sys.executable, "plain")
    (wheel,) = tmp_path.glob("*.whl")
    uv("pip", "install", "--python", "plain", wheel)
    installed = {path.name for path in tmp_path.glob("plain/lib/*/site-packages/*")}
    assert "benchseal_site" in installed
    assert not installed & {"torch", "docker", "mkdocs", "matplotlib"}

    def plain(*arguments):
        command = [tmp_path / "plain/bin/benchseal", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    bundle = sign(shared_run("mnist"), tmp_path / "b.zip")
    assert (
        plain("verify", bundle, "--key", PUBLIC).returncode
        == plain("compare", bundle, bundle).returncode
        == 0
    )

    log = write_eval(tmp_path / "quiz.eval", inspect_log("CI", 0.5))
    assert plain("import", log, "--out", "imported").returncode == 0
    assert plain("rank", bundle).returncode == plain("show", bundle).returncode == 0

    def advised(*arguments):
        refused = plain(*arguments)
        assert refused.returncode == 2, refused.stderr
        return re.search(r'pip install "\.\[(.*)\]"', refused.stderr)[1]

    (tmp_path / "cluster.toml").write_text('[dask]\nscheduler = "unused"\n')
    site = ("site", bundle, "-o", "site")
    anchors = ("run", "anchors", "--out", "mnist", "--set", "anchors.dir=anchors")
    needs = {
        site: "site",
        anchors: "run",
        ("doctor",): "run",
        ("run", "mnist", "--out", "run"): "mnist",
        ("run", "ipo", "--out", "run", "--profile", "quick"): "serve",
        ("run", "selfcheck", "--out", "run", "--config", "cluster.toml"): "dask",
        ("run", "course", "--out", "run", "--set", "course.dir=course"): "run",
        ("run", "ipo", "--set", "no.such=setting"): "run",
        ("replay", bundle, "--json"): "mnist",
        ("replay", bundle, "--runner", "ipo"): "run",
        ("export", ROOT / "tests/frozen/v1/bundle.zip", "--format", "parquet", "-o", "tasks"): "parquet",
        ("all",): "mnist,site",
        ("all", "--profile", "quick"): "mnist,serve,site",
    }
    assert {arguments: advised(*arguments) for arguments in needs} == needs

    # Each extra is tried alone. Those with torch are too large to install here.
    write_task(tmp_path / "anchors", "nothing")
    for arguments in (site, anchors):
        uv("venv", "--clear", "--python", sys.executable, "plain")
        uv("pip", "install", "--python", "plain", f"{wheel}[{needs[arguments]}]")
        done = plain(*arguments)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("package", "others"),
    [("bundle", "runners|site"), ("runners", "site"), ("site", "runners")],
)
def test_imports_go_one_way(package, others):
    pattern = re.compile(rf"^\s*(from|import) benchseal_({others})\b", re.MULTILINE)
    assert not [path for path in (ROOT / package).rglob("*.py") if pattern.search(path.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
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
