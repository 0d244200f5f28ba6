import json

import pytest
from msgspec.structs import replace

from benchseal.cli import invoke
from benchseal_runners.engine import processors
from benchseal_runners.host.platforms import PLATFORMS
from tests.forgery import edit_result, rederive
from tests.runs import copied_run


def passing_stub(result):
    result["stub"] = result["reference"] | {"duration_ms": 0}


@pytest.mark.parametrize(
    ("elsewhere", "known", "verdict"),
    [(False, True, "disagreed"), (True, True, "not-replayed"), (True, False, "disagreed")],
)
def test_only_the_same_processor_refutes(tmp_path, monkeypatch, capsys, elsewhere, known, verdict):
    run = copied_run("selfcheck", tmp_path / "run")
    edit_result(run, "selfcheck", "python/bus-fare", passing_stub)
    rederive(run)
    here = processors.this_machine()
    if elsewhere:
        other = next(name for name in PLATFORMS if name != here.architecture)
        monkeypatch.setattr(processors, "this_machine", lambda: replace(here, architecture=other))
    if not known:
        monkeypatch.setattr(processors, "PLATFORMS", {})
    invoke(["replay", str(run), "--json", "--set", "polyglot.corpus=samples", "--set", "sandbox=bubblewrap"])
    findings = json.loads(capsys.readouterr().out)["findings"]
    assert {one["unit"]: one["verdict"] for one in findings if one["verdict"] != "agreed"} == {
        "python/bus-fare": verdict
    }
