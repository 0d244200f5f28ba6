import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import sync_playwright

from benchseal_runners.exercism.corpus import load_corpus
from benchseal_site.build.builder import build_site
from benchseal_site.build.style import Style
from tests.anchors.small_run import write_task
from tests.cli import benchseal, sets
from tests.findings import replay_file
from tests.forgery import PUBLIC, sign
from tests.model_double import ModelDouble
from tests.once import built_once
from tests.polyglot.replies import References, whole
from tests.polyglot.small_run import SMALL
from tests.runs import SMALL_RUNS, shared_run
from tests.site.hostile import CJK, HOSTILE, LONG, MODEL, NAME
from tests.site.reading import folder_of, golden_run

NOTE = """\
---
template: base.html
title: <img src=x onerror=pwned=1>
---
# Why it failed

A guess about [this run](/{run}/) and [its failures](../{run}/polyglot/index.html?tasks.Final=failed#tasks).

|x|
|-:|
|1|
"""
HIDING = "#bs-commentary { display: none !important; font-size: 0 !important; opacity: 0 }"


def hostile_run(scratch):
    bundle("polyglot")  # The tests take this run for the later of the two.
    folder = scratch / "project"
    task = write_task(folder / "anchors", "<img src=x onerror=pwned=1>", "cat anchors/*/said; seq 20000")
    (task / "said").write_text(f"{HOSTILE}\n{CJK}")
    said = f"{HOSTILE}\n{CJK}\n{LONG}\n\n" + whole({"shelf_label.py": f"print({HOSTILE!r}, {CJK!r})"})
    script = References(load_corpus("samples").select().values(), {"python/shelf-label": said})
    with ModelDouble(script, context=32768) as double:
        chosen = sets(*SMALL, *double.settings, f"model.name={MODEL}", "anchors.dir=anchors")
        benchseal("run", "polyglot", "anchors", "--name", NAME, "--out", scratch / "run", *chosen, cwd=folder)
    return scratch / "run"


def bundle(name):
    def seal(scratch):
        makers = {"hostile": hostile_run, "answers": partial(golden_run, "ipo-answers")}
        sign(makers[name](scratch) if name in makers else shared_run(name), scratch / f"{name}.zip")

    return built_once(seal, "the site's bundle", name) / f"{name}.zip"


@pytest.fixture(scope="session")
def bundles():
    """One for each protocol, one with a model's IPO answers, and one that tries to take over the page."""
    names = (*SMALL_RUNS, "hostile", "answers")
    # Each run is another process, or one that the other worker is making.
    with ThreadPoolExecutor(2) as pool:
        return dict(zip(names, pool.map(bundle, names), strict=True))


def replay_of(bundle, verdict, path):
    """Write a stranger's signed replay of one Polyglot task."""
    return replay_file(bundle, path, verdict, units=["python/bus-fare"])


@pytest.fixture(scope="session")
def site(bundles):
    def render(folder):
        (notes := folder / "notes").mkdir()
        (notes / "why.md").write_text(NOTE.format(run=folder_of(bundles["hostile"])))
        (folder / "hide.css").write_text(HIDING)
        style = Style({"extra_css": ["hide.css"]}, assets={"hide.css": folder / "hide.css"}, notes=notes)
        replays = [
            replay_of(bundles["polyglot"], "agreed", folder / "agreed.json"),
            replay_of(bundles["hostile"], "disagreed", folder / "disagreed.json"),
        ]
        build_site(list(bundles.values()), [PUBLIC], replays, style, folder / "sub path")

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
        if not request.url.startswith((site.as_uri(), served, "blob:")):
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
