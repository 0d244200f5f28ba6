import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import sync_playwright

from benchseal_runners.exercism.corpus import load_corpus
from tests.anchors.small_run import write_task
from tests.cli import benchseal, sets
from tests.forgery import PUBLIC, sign
from tests.model_double import ModelDouble
from tests.once import built_once
from tests.polyglot.replies import References, whole
from tests.polyglot.small_run import SMALL
from tests.runs import SMALL_RUNS, shared_run
from tests.site.hostile import CJK, HOSTILE, MODEL


def seal_bundles(scratch):
    for name in SMALL_RUNS:
        sign(shared_run(name), scratch / f"{name}.zip")
    folder = scratch / "project"
    task = write_task(folder / "anchors", "<img src=x onerror=pwned=1>", "cat anchors/*/said; seq 40000")
    (task / "said").write_text(f"{HOSTILE}\n{CJK}")
    said = f"{HOSTILE}\n{CJK}\n\n" + whole({"shelf_label.py": f"print({HOSTILE!r})"})
    script = References(load_corpus("samples").select().values(), {"python/shelf-label": said})
    with ModelDouble(script, context=32768) as double:
        chosen = sets(*SMALL, *double.settings, f"model.name={MODEL}", "anchors.dir=anchors")
        benchseal("run", "polyglot", "anchors", "--out", scratch / "run", *chosen, cwd=folder)
    sign(scratch / "run", scratch / "hostile.zip")


@pytest.fixture(scope="session")
def bundles():
    """One for each protocol, and one in which a model, a log and names try to take over the page."""
    folder = built_once(seal_bundles, "the site's bundles")
    return {name: folder / f"{name}.zip" for name in (*SMALL_RUNS, "hostile")}


@pytest.fixture(scope="session")
def site(bundles):
    def render(folder):
        (notes := folder / "notes").mkdir()
        (notes / "why.md").write_text("# Why it failed\n\nA guess.\n")
        benchseal("site", *bundles.values(), "--key", PUBLIC, "--notes", notes, "-o", folder / "sub path")

    return built_once(render, "the site") / "sub path"


@pytest.fixture(scope="session")
def served(site):
    """The site's address under a sub-path, on loopback."""
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site.parent)
    ) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/sub%20path"
        server.shutdown()


@pytest.fixture(params=["desktop from disk", "phone over HTTP"])
def root(request, page, site, served):
    """The site's address, in each of two ways to read it."""
    if request.param == "desktop from disk":
        return site.as_uri()
    page.set_viewport_size({"width": 375, "height": 700})
    return served


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )


@pytest.fixture
def page(browser, site, served):
    """Any console error, or any request for something outside the site, fails the test."""
    faults = []

    def keep_inside(request):
        if not request.url.startswith((site.as_uri(), served)):
            faults.append(request.url)

    def keep_errors(message):
        # For a raw file, which names no icon, the browser asks the server's root for one.
        if message.type == "error" and not message.location["url"].endswith("/favicon.ico"):
            faults.append(message.text)

    with browser.new_context() as context:
        # Routing would turn off the cache, and send every style sheet and script through Python.
        context.on("request", keep_inside)
        opened = context.new_page()
        opened.on("console", keep_errors)
        opened.on("pageerror", faults.append)
        yield opened
    assert not faults
