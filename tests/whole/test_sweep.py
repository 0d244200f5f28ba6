import json
import shlex
import sys
from pathlib import Path

import pytest

from benchseal import verify
from tests import model_double
from tests.cli import benchseal

SERVER = shlex.join([sys.executable, model_double.__file__]) + " {port}"
SHARED = """
sandbox = "bubblewrap"
model = { name = "double", test_double = true }
ipo = { problems = "samples", ids = [1], answers = 2 }
"""


@pytest.fixture
def sweep(tmp_path):
    def run(tables, *more, expect=0):
        (tmp_path / "benchseal.toml").write_text(SHARED + tables)
        return benchseal("sweep", "--out", "out", *more, expect=expect, cwd=tmp_path)

    return run


def serving(name, command=SERVER):
    return f"[sweep.{name}]\nmodel.command = {json.dumps(command)}\n"


def test_it_goes_on_past_a_failure_and_resumes_into_one_table(sweep, tmp_path):
    first = sweep(serving("broken", "exit 7 # {port}") + serving("good"), "ipo", expect=2)
    assert "broken: ipo: The model server ended with exit code 7." in first.stdout
    out = tmp_path / "out"
    good = (out / "bundles/good-1.zip").read_bytes()
    assert verify(out / "bundles/broken-1.zip", keys=out / "signer.pub").runners["ipo"].status == "incomplete"
    assert "--resume" in sweep(serving("good"), "ipo", expect=2).stderr

    mended = serving("broken") + serving("good")
    report = json.loads(sweep(mended, "ipo", "--resume", "--json").stdout)
    assert [(run["name"], run["exit_code"]) for run in report["runs"]] == [("broken", 0), ("good", 0)]
    assert (out / "bundles/good-1.zip").read_bytes() == good
    assert [path.name for path in (out / "earlier").iterdir()] == ["broken-1-1.zip"]
    [table] = report["ranking"]["tables"]
    assert {row["name"] for row in table["rows"]} == {"broken", "good"}
    assert (tmp_path / report["site"]).is_file()
    assert len(list(out.glob("site/runs/*"))) == 2


def test_repeats_take_turns_and_share_one_self_check(sweep, tmp_path):
    tables = """
polyglot.corpus = "samples"
selfcheck = { tasks = ["python/bus-fare"], lint = false, fresh = true }
sweep = { repeats = 2, a = {}, b = {} }
"""
    runs = json.loads(sweep(tables, "selfcheck", "--json").stdout)["runs"]
    assert [run["name"] for run in runs] == ["a #1", "b #1", "a #2", "b #2"]
    records = {path.read_bytes() for path in tmp_path.glob("out/runs/*/selfcheck/units/*/record.json")}
    assert len(records) == 1
    assert json.loads(Path(tmp_path, runs[3]["run"], "run.json").read_bytes())["name"] == "b #2"


def test_every_configuration_is_checked_before_any_runs(sweep, tmp_path):
    tables = (
        serving("good")
        + serving("b")
        + "model.files = ['gone.gguf']\n"
        + serving("c")
        + "model.extra_body.n = 2"
    )
    said = sweep(tables, "ipo", expect=2).stderr
    for part in ("Nothing was run", "In b:", "gone.gguf", "In c:", "extra_body.n"):
        assert part in said
    assert not (tmp_path / "out").exists()


def test_a_folder_with_someone_elses_site_is_refused(sweep, tmp_path):
    (tmp_path / "out/site").mkdir(parents=True)
    assert "no part of a sweep" in sweep(serving("good"), "ipo", expect=2).stderr


def test_a_resume_under_another_key_keeps_the_key_of_every_bundle(sweep, tmp_path):
    for name in ("first", "second"):
        benchseal("keygen", tmp_path / name)
    sweep(serving("a") + serving("b"), "ipo", "--key", "first")
    sweep(serving("a"), "ipo", "--key", "second", "--resume")
    out = tmp_path / "out"
    assert verify(out / "bundles/a-1.zip", keys=out / "signer.pub")
    for kept in ("earlier/a-1-1.zip", "bundles/b-1.zip"):
        assert verify(out / kept, keys=out / "earlier-signer-1.pub")
    assert len(list(out.glob("site/runs/*"))) == 2
