import re

from benchseal.cli import invoke
from benchseal_site.protocols import imported
from tests.forgery import sign
from tests.imported.files import inspect_log, write


def test_samples_past_the_limit_are_listed_but_get_no_page(tmp_path, monkeypatch):
    monkeypatch.setattr(imported, "MOST_PAGES", 4)
    bundles = []
    for name, last in (("before", "C"), ("after", "I")):
        for task in ("one", "two"):
            log = inspect_log(f"CIC{last}", 0.75 if last == "C" else 0.5, task=task)
            write(tmp_path / name / f"{task}.json", log)
        assert invoke(["import", str(tmp_path / name), "--out", str(tmp_path / f"{name}-run")]) == 0
        bundles.append(sign(tmp_path / f"{name}-run", tmp_path / f"{name}.zip"))
    site = tmp_path / "site"
    assert invoke(["site", *map(str, bundles), "-o", str(site)]) == 0

    suite, _ = site.glob("runs/*/imported")
    assert sorted(path.name[:5] for path in suite.glob("*-*.html")) == ["one-1", "one-2", "two-1", "two-2"]
    listed = (suite / "index.html").read_text()
    assert "Only 4 of the 8 samples have a page" in listed and "<td>two/4</td>" in listed
    flips = "".join(path.read_text() for path in site.glob("compare/*.js"))
    assert "index.html?samples.find=two%2F4#samples" in flips
    assert all((site / address).exists() for address in re.findall(r'"(runs/[^"?]*)', flips))
