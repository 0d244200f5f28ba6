"""What a dishonest publisher might change, and which check catches it."""

import pytest
from safetensors.torch import load_file, save_file

from benchseal.cli import invoke
from benchseal.format.files import file_sha256
from benchseal.protocols.rlvr.curriculum import curriculum_of
from tests.cli import benchseal
from tests.forgery import PUBLIC, edit_json, edit_result, rederive, sign
from tests.rlvr.reading import ADAPTER, file_of, outcome_of, problems_in, replayed
from tests.rlvr.small_run import guesser
from tests.runs import copied_run

FIRST, LAST, EVALUATION = (f"trained/round-1/{name}" for name in ("steps-1-2", "steps-3-3", "evaluation"))


@pytest.fixture
def run(tmp_path):
    return copied_run("rlvr", tmp_path / "run")


@pytest.fixture
def authorship(run, tmp_path, capsys):
    def check(expect, **options):
        bundle = sign(run, tmp_path / "b.zip", **options)
        code = invoke(["authorship", str(bundle), "--key", PUBLIC, "--weights", str(guesser())])
        said = capsys.readouterr()
        assert code == expect, said
        return said.out

    return check


def test_an_honest_run_replays_and_its_replies_are_its_adapters(run, authorship):
    found = replayed(run)
    assert {verdict for verdict, _ in found.values()} == {"agreed"}
    assert found[FIRST][1] == "the grades of 32 rollouts"
    assert "rlvr: 4 consistent, 0 contradicted, 0 inconclusive" in authorship(0)


def first_wrong(result):
    rollouts = (one for groups in result["steps"] for group in groups for one in group["rollouts"])
    return next(one for one in rollouts if one["grade"] == "wrong")


@pytest.mark.parametrize(
    ("forged", "said"),
    [
        ({"reward": 1.0}, "has the reward 1, but the grades give -0.5"),
        (
            {"reward": 1.0, "grade": "correct"},
            "is graded correct, but its reply and the recorded calls make it",
        ),
        ({"returned": ["2"]}, "has other calls than its grading makes"),
    ],
)
def test_a_forged_reward_or_grade_fails_verify(run, forged, said):
    edit_result(run, "rlvr", FIRST, lambda result: first_wrong(result).update(forged))
    (problem,) = problems_in(run)
    assert said in problem
    assert "trained-round-1-steps-1-2" in problem


def test_a_control_that_got_true_rewards_fails_verify(run):
    def unshuffle(result):
        for one in (one for groups in result["steps"] for group in groups for one in group["rollouts"]):
            one["reward"] = {"correct": 1.0, "wrong": -0.5, "malformed": -1.0}[one["grade"]]

    for steps in ("1-2", "3-3"):
        edit_result(run, "rlvr", f"control/round-1/steps-{steps}", unshuffle)
    assert "but the grades give" in problems_in(run)[0]


@pytest.mark.parametrize(
    ("unit", "first_task"),
    [
        (FIRST, lambda result: result["steps"][0][0]),
        ("warm-start/training", lambda result: result["examples"][0]),
    ],
)
def test_training_on_a_held_out_problem_fails_verify(run, unit, first_task):
    task = curriculum_of(outcome_of(run).evidence).held_out[0]
    edit_result(run, "rlvr", unit, lambda result: first_task(result).update(task=task.id))
    assert f"trained on {task.id}, although its problem {task.problem} is held out" in problems_in(run)[0]


def test_another_split_than_was_trained_on_fails_verify(run):
    edit_json(run / "rlvr/plan.json", lambda plan: plan["spec"].update(held_out_percent=50))
    assert "has other hashes of its tasks" in problems_in(run)[0]


def test_leaving_out_a_round_that_was_planned_fails_verify(run):
    edit_json(run / "rlvr/plan.json", lambda plan: plan["spec"]["training"].update(rounds=2))
    assert "has other units than its rounds and steps give" in problems_in(run)[0]


def swap_adapter(run):
    """Put other weights in the place of the trained ones, and make their own record fit."""
    file = file_of(run, LAST)
    save_file({name: 8 * tensor.flip(0) for name, tensor in load_file(file).items()}, file)
    listed = {"sha256": file_sha256(file), "size": file.stat().st_size}
    edit_json(file.with_name("record.json"), lambda record: record["attachments"][ADAPTER].update(listed))
    return listed["sha256"]


def test_a_swapped_adapter_fails_verify(run):
    swap_adapter(run)
    (problem,) = problems_in(run)
    assert f"used other weights than those that are sealed with {LAST}" in problem


def test_a_swapped_adapter_with_every_hash_made_to_fit_is_contradicted(run, authorship):
    weights = swap_adapter(run)
    edit_result(run, "rlvr", EVALUATION, lambda result: result.update(weights=weights))
    assert not problems_in(run)
    said = authorship(1)
    assert f"contradicted: {EVALUATION}" in said
    assert "3 consistent, 1 contradicted" in said


def test_right_answers_that_the_model_never_gave_are_contradicted(run, authorship):
    tasks = curriculum_of(outcome_of(run).evidence).held_out

    def script(result):
        for answer, task in zip(result["answers"], tasks, strict=True):
            answer.update(reply=f"{task.answer}</answer>", grade="correct")

    edit_result(run, "rlvr", EVALUATION, script)
    rederive(run)
    assert f"contradicted: {EVALUATION}" in authorship(1)


def test_the_command_ends_with_its_verdict_and_no_noise_from_torch(run, tmp_path):
    said = benchseal("authorship", sign(run, tmp_path / "b.zip"), "--key", PUBLIC, "--weights", guesser())
    assert "CONSISTENT" in said.stdout
    assert "leaked" not in said.stderr


def test_a_withheld_adapter_is_inconclusive(run, authorship):
    said = authorship(2, withhold=[file_of(run, LAST).relative_to(run).as_posix()])
    assert f"the weights of {LAST} are withheld" in said
