"""A right solution that only Landlock stops is neither the model's failure nor a refutation."""

import json

import pytest

from benchseal import verify
from benchseal_runners.exercism.corpus import load_corpus
from benchseal_runners.exercism.languages import reference_files
from tests.cli import benchseal, sets
from tests.forgery import edit_json
from tests.model_double import ModelDouble
from tests.polyglot.replies import References, whole
from tests.sandboxes import require

TASK = "python/bus-fare"


@pytest.mark.parametrize(
    ("sandbox", "other", "failures"),
    [("landlock", "bubblewrap", {"sandbox-denial": [TASK]}), ("bubblewrap", "landlock", {})],
)
def test_a_denial_has_its_own_cause_and_refutes_nothing(tmp_path, sandbox, other, failures):
    task, run = load_corpus("samples").select()[TASK], tmp_path / "run"
    right = "open('/proc/self/status').close()\n" + reference_files(task)["bus_fare.py"].decode()
    chosen = ("polyglot.corpus=samples", f"polyglot.tasks={TASK}", "polyglot.attempts=1")
    with ModelDouble(References([task], {TASK: whole({"bus_fare.py": right})}), context=32768) as double:
        benchseal(
            "run", "polyglot", "--out", run, *sets(*chosen, f"sandbox={require(sandbox)}", *double.settings)
        )
    assert json.loads((run / "polyglot/summary.json").read_bytes())["failures"] == failures

    elsewhere = sets(*chosen, f"sandbox={require(other)}")
    replayed = benchseal("replay", run, "--runner", "polyglot", "--json", *elsewhere, expect=2)
    assert [finding["verdict"] for finding in json.loads(replayed.stdout)["findings"]] == ["not-replayed"]

    if not failures:
        (record,) = run.glob("polyglot/units/*/record.json")
        edit_json(record, lambda entry: entry["result"]["attempts"][0].update(denied=True))
        assert "blames Landlock" in str(verify(run).problems[0])
