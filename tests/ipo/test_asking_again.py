"""Timeouts and sampling in a whole IPO run."""

import json

from benchseal import verify
from tests.cli import benchseal, sets
from tests.ipo.cases import DOUBLE, formed, mbpp_row, summary_of, write_rows
from tests.model_double import HANG, ModelDouble


def settings_for(tmp_path, double):
    problems = write_rows(tmp_path / "problems.jsonl", [mbpp_row(1), mbpp_row(2)])
    return sets(f"ipo.problems={problems}", "ipo.answers=2", "jobs=1", *double.settings)


def test_a_timeout_is_no_malformed_answer_and_a_higher_limit_asks_again_all_that_rests_on_it(tmp_path):
    run = tmp_path / "run"
    with ModelDouble(lambda body: formed(2) if "<answer>" in str(body) else DOUBLE) as double:
        command = ("run", "ipo", "--out", run, *settings_for(tmp_path, double), *sets("ipo.programs=model"))
        double.queue(HANG, DOUBLE, HANG)
        benchseal(*command, *sets("model.request_seconds=2"))
        slow = summary_of(run)
        benchseal("replay", run, expect=0)
        benchseal(*command, "--resume")
    assert slow["timeouts"] == ["program:1", "answer:1"]
    assert sum(kind["malformed"] for kind in slow["accuracy"].values()) == 0
    assert sum(kind.get("timeouts", 0) for kind in slow["accuracy"].values()) == 1
    patient = verify(run).runners["ipo"]
    assert (patient.summary["programs_passed"], "timeouts" in patient.summary) == (2, False)
    [again] = [deviation for deviation in patient.deviations if deviation.code == "asked-again"]
    assert set(again.actual.split(", ")) == {"program:1", "1", "answer:1", "answer:2"}


def test_a_sweeps_sampled_repeats_have_their_own_seeds_and_the_same_tasks(tmp_path):
    (tmp_path / "benchseal.toml").write_text("[sweep]\nrepeats = 2\n[sweep.warm]\nipo.temperature = 0.8\n")
    benchseal("keygen", tmp_path / "key")
    with ModelDouble(lambda _: formed(2), streams=True) as double:
        chosen = settings_for(tmp_path, double)
        benchseal("sweep", "ipo", "--out", "out", "--key", "key", *chosen, cwd=tmp_path)
    assert [(request["temperature"], request["seed"]) for request in double.requests] == [
        *[(0.8, 0)] * 2,
        *[(0.8, 1)] * 2,
    ]
    first, _, again, _ = double.requests
    assert first["messages"] == again["messages"]
    replayed = benchseal("replay", "out/bundles/warm-2.zip", "--key", "key.pub", "--json", cwd=tmp_path)
    assert {task["verdict"] for task in json.loads(replayed.stdout)["findings"]} == {"agreed"}
