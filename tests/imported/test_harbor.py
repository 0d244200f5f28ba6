import json

import pytest

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.protocols.imported.results import Usage
from benchseal_runners.imported.importer import Choices, import_results
from tests.forgery import edit_json
from tests.imported.files import (
    KEY,
    by_name,
    harbor_job,
    harbor_trial,
    read,
    said,
    scores,
    transcripts,
    verdicts,
    write,
)

REWARDS = {"chess": [1, 0], "dna": [1, 1], "fonts": [None, 0], "qemu": [0, 0]}


def mean(value):
    return {"metrics": [{"mean": value}]}


def test_a_job_gives_its_mean_pass_at_k_cost_and_tokens(tmp_path):
    job = harbor_job(tmp_path, REWARDS, mean(3 / 8) | {"pass_at_k": {"2": 0.5}})
    edit_json(job, lambda fields: fields["stats"].update(cost_usd=2.0, n_input_tokens=8000))
    results = read(job)
    assert results == read(tmp_path)
    assert verdicts(results) == {"equal": 4, "unstated": 1}
    assert scores(results, "reward") == {"chess": 0.5, "dna": 1, "fonts": 0, "qemu": 0}
    assert scores(results, "pass@2") == {"chess": 1, "dna": 1, "fonts": 0, "qemu": 0}
    assert results.tasks[0].samples[0].usage == Usage(120, 2000, 200, 0.5)
    assert (results.model, results.tasks[0].planned, results.is_subset) == ("acme/tiny", 4, False)


@pytest.mark.parametrize(
    ("stated", "outcome"),
    [
        (3 / 8, ("equal", "no-reward-is-zero")),
        (3 / 7, ("equal", "no-reward-left-out")),
        (4 / 8, ("differs", "no-reward-is-zero")),
    ],
)
def test_the_rule_that_fits_a_trial_without_a_reward_is_named(tmp_path, stated, outcome):
    number = read(harbor_job(tmp_path, REWARDS, mean(stated))).numbers[0]
    assert (number.verdict, number.reason) == outcome


def test_an_exception_fails_a_trial_only_where_harbor_calls_its_reward_invalid(tmp_path):
    job = harbor_job(tmp_path, {"chess": [1], "dna": [0]}, mean(0.5))
    failure = {"exception_info": {"exception_type": "AgentTimeoutError", "exception_message": "900 s"}}
    write(tmp_path / "chess__0/result.json", harbor_trial("chess", 1, **failure))
    assert scores(read(job), "reward") == {"chess": 1, "dna": 0}
    write(tmp_path / "chess__0/result.json", harbor_trial("chess", 1, reward_valid=False, **failure))
    assert scores(read(job), "reward") == {"chess": None, "dna": 0}


def test_a_stopped_job_and_one_that_lost_a_trial_are_incomplete(tmp_path):
    job = harbor_job(tmp_path, REWARDS, mean(3 / 8), finished_at=None, n_total_trials=20)
    assert read(job).numbers[0].verdict == "incomplete"
    harbor_job(tmp_path, REWARDS, mean(3 / 8))
    write(tmp_path / "qemu__1/result.json", "")
    assert read(tmp_path).numbers[0].verdict == "incomplete"


def test_chosen_tasks_are_a_subset(tmp_path):
    job = harbor_job(tmp_path, REWARDS, mean(3 / 8))
    write(tmp_path / "config.json", {"datasets": [{"name": "terminal-bench", "task_names": list(REWARDS)}]})
    assert read(job).is_subset


def test_a_data_sets_own_metric_and_an_unnamed_aggregate_are_declared(tmp_path):
    job = harbor_job(tmp_path, {"chess": [1]}, {"metrics": [{"elo": 1200, "mean": 0.9}]})
    assert [number.reason for number in read(job).numbers[:2]] == ["custom", "custom"]
    harbor_job(tmp_path, {"chess": [1]}, {"metrics": [{"style": 0.5, "tests": 7}]})
    rewards = {"rewards": {"style": 0.5, "tests": 1}}
    write(tmp_path / "chess__0/result.json", harbor_trial("chess", 1, verifier_result=rewards))
    numbers = by_name(read(job))
    assert [numbers[f"terminal-bench/{key}"].verdict for key in ("style", "tests")] == ["equal", "declared"]


def test_two_agents_are_not_one_run(tmp_path):
    harbor_job(tmp_path, REWARDS, mean(3 / 8))
    write(tmp_path / "other/result.json", harbor_trial("chess", 1, agent="aider"))
    with pytest.raises(BadEvidence, match="--into"):
        read(tmp_path)


def test_a_trajectory_is_a_conversation_and_any_other_log_is_text(tmp_path):
    job = harbor_job(tmp_path, {"chess": [1]}, mean(1))
    turn = {
        "source": "agent",
        "message": [{"type": "text", "text": "I will look."}],
        "tool_calls": [{"function_name": "bash", "arguments": {"command": "ls"}}],
        "observation": {"results": [{"content": "board.png"}]},
    }
    steps = json.dumps({"steps": [{"source": "user", "message": "Find the mate."}, turn]})
    trajectory = write(tmp_path / "chess__0/agent/trajectory.json", steps)
    assert said(transcripts(job)["chess"]) == [
        ("user", "Find the mate."),
        ("assistant", "I will look."),
        ("tool", "board.png"),
    ]
    write(trajectory, steps[:30])
    assert transcripts(job)["chess"].texts == [("The agent's log", steps[:30])]


@pytest.mark.parametrize("file", ["config.json", "chess__0/result.json"])
def test_a_key_among_an_agents_variables_is_refused(tmp_path, file):
    job = harbor_job(tmp_path / "job", {"chess": [1]}, mean(1))
    agent = {"env": {"SERVICE_TOKEN": KEY}}
    holder = {"agents": [agent]} if file == "config.json" else {"config": {"agent": agent}}
    edit_json(job.parent / file, lambda fields: fields.update(holder))
    with pytest.raises(CannotProceed, match=r"env\.SERVICE_TOKEN"):
        import_results([job], tmp_path / "run", Choices())
