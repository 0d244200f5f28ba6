"""Real runs through TRL, with a model so small that importing torch takes longer than training it."""

import csv
import io
import subprocess
from collections import Counter

import psutil
import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from benchseal.cli import invoke
from benchseal.format.files import file_sha256
from benchseal.protocols.ipo.grading import REWARDS
from benchseal.protocols.rlvr.records import Steps
from tests.cli import BENCHSEAL, benchseal, sets
from tests.forgery import PUBLIC, sign
from tests.rlvr.reading import file_of, replayed, results_of, summary_of
from tests.rlvr.small_run import arguments, guesser, small_run
from tests.runs import shared_run
from tests.waiting import until

LAST = "trained/round-1/steps-3-3"


def groups_of(run, arm):
    steps = [one for unit, one in results_of(run).items() if unit.startswith(arm) and type(one) is Steps]
    return [group for one in steps for groups in one.steps for group in groups]


def test_every_rollout_is_on_record_and_only_the_control_has_shuffled_rewards():
    run = shared_run("rlvr")
    summary = summary_of(run)
    assert (summary["claim"], summary["rollouts"], summary["verdict"]) == ("smoke", 96, "no effect shown")
    earned = {}
    for arm in ("trained", "control"):
        groups = groups_of(run, arm)
        assert [len(group.rollouts) for group in groups] == [4] * 12
        given = [[one.reward for one in group.rollouts] for group in groups]
        earned[arm] = [[REWARDS[one.grade] for one in group.rollouts] for group in groups]
        assert list(map(Counter, given)) == list(map(Counter, earned[arm]))
        assert (given == earned[arm]) == (arm == "trained")
    tasks = [[group.task for group in groups_of(run, arm)] for arm in earned]
    assert tasks[0] == tasks[1]


def test_each_evaluation_names_the_weights_that_training_left_and_peft_loads_them():
    run = shared_run("rlvr")
    results = results_of(run)
    sources = {
        "warm-start/evaluation": "warm-start/training",
        "trained/round-1/evaluation": LAST,
        "control/round-1/evaluation": "control/round-1/steps-3-3",
    }
    hashes = {unit: file_sha256(file_of(run, source)) for unit, source in sources.items()}
    assert {unit: results[unit].weights for unit in sources} == hashes
    assert len(set(hashes.values())) == 3
    assert results["base/evaluation"].weights is None

    model = PeftModel.from_pretrained(
        AutoModelForCausalLM.from_pretrained(guesser()), file_of(run, LAST).parent
    )
    name = "base_model.model.model.layers.0.mlp.down_proj.lora_B"
    loaded = model.get_parameter(f"{name}.default.weight")
    assert loaded.any()
    assert torch.equal(loaded, load_file(file_of(run, LAST))[f"{name}.weight"])


def test_the_export_has_a_row_for_each_rollout(tmp_path):
    benchseal("export", shared_run("rlvr"), "--format", "csv", "-o", tmp_path / "out")
    (file,) = (tmp_path / "out").glob("*.csv") if (tmp_path / "out").is_dir() else [tmp_path / "out"]
    rows = list(csv.DictReader(io.StringIO(file.read_text(encoding="utf-8-sig"))))
    assert Counter(row["arm"] for row in rows) == {"trained": 48, "control": 48}
    assert {row["reward"] for row in rows} <= {"1.0", "-0.5", "-1.0"}


def listening(process):
    found = set()
    for child in psutil.Process(process.pid).children(recursive=True):
        try:
            connections = child.net_connections("tcp")
        except psutil.Error:
            continue
        found |= {one.laddr.ip for one in connections if one.status == psutil.CONN_LISTEN}
    return found


def test_a_run_that_is_killed_within_a_round_resumes_to_the_same_rollouts_and_weights(tmp_path):
    command = arguments(run := tmp_path / "run")
    with subprocess.Popen([*BENCHSEAL, *command], stderr=subprocess.DEVNULL) as process:
        until(file_of(run, "trained/round-1/steps-1-2", "record.json").exists)
        ports = listening(process)
        process.kill()
    assert not ports
    assert not file_of(run, "control/round-1/evaluation", "record.json").exists()
    benchseal(*command, "--resume")
    assert results_of(run) == results_of(shared_run("rlvr"))
    assert "resumed" in [deviation["code"] for deviation in summary_of(run)["deviations"]]


def test_two_processes_train_all_weights_on_all_kinds_and_listen_only_on_loopback(tmp_path, capsys):
    chosen = (
        *("rlvr.processes=2", "rlvr.lora_rank=0", "rlvr.algorithm=reinforce++", "rlvr.learning_rate=0.001"),
        *("rlvr.tasks=ipo", "ipo.problems=samples", "rlvr.held_out_percent=40", "rlvr.eval_tasks=6"),
        *("rlvr.kinds=deduction,abduction,induction", "rlvr.rounds=2", "rlvr.steps=1"),
    )
    command = [*BENCHSEAL, *arguments(run := tmp_path / "run", *chosen)]
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        until(lambda: process.poll() is not None or file_of(run, "base/evaluation", "record.json").exists())
        ports = set() if process.returncode else listening(process)
    assert process.returncode == 0, (tmp_path / "log").read_text()
    assert ports == {"127.0.0.1"}

    last = summary_of(run)["evaluations"][-1]
    assert {kind: tally["asked"] for kind, tally in last["by_kind"].items()} == dict.fromkeys(
        ("deduction", "abduction", "induction"), 2
    )
    assert {group.task.split("_")[1] for group in groups_of(run, "trained")} == set(last["by_kind"])
    assert {verdict for verdict, _ in replayed(run).values()} == {"agreed"}
    bundle = sign(run, tmp_path / "b.zip")
    assert invoke(["authorship", str(bundle), "--key", PUBLIC, "--weights", str(guesser())]) == 0
    assert "6 consistent" in capsys.readouterr().out


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_round_runs_on_cuda_and_its_replies_are_the_adapters_on_a_cpu(tmp_path):
    run = small_run(tmp_path / "run", "rlvr.device=cuda", "rlvr.processes=1", "rlvr.dtype=float32")
    assert file_sha256(file_of(run, LAST)) != file_sha256(file_of(run, "warm-start/training"))
    given = [str(sign(run, tmp_path / "b.zip")), "--key", PUBLIC, "--weights", str(guesser())]
    assert invoke(["authorship", *given, "--device", "cpu"]) == 0


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (["rlvr.processes=3"], "rlvr.prompts is 4, which 3 processes cannot share equally"),
        (["rlvr.test_time=2"], "rlvr.test_time needs problems of an IPO run"),
        (["rlvr.max_tokens=100000", "rlvr.samples=64"], "more text than fits in one record"),
        (["rlvr.max_prompt_characters=10"], "give 0 tasks to train on and 0 to hold out"),
        (["rlvr.model=./nothing"], "nor a folder of safetensors"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_training(tmp_path, settings, said):
    assert said in benchseal(*arguments(tmp_path / "run", *settings), expect=2).stderr
    assert not list(tmp_path.rglob("record.json"))


def test_a_crash_of_the_trainer_is_reported_by_its_cause(tmp_path):
    said = benchseal(*arguments(tmp_path / "run", "rlvr.lora_modules=no_such_proj"), expect=2).stderr
    (line,) = [line for line in said.splitlines() if "Training stopped" in line]
    assert "no_such_proj" in line


def test_all_includes_rlvr_only_if_its_table_names_a_model():
    def planned(*settings):
        return benchseal("plan", "--profile", "quick", *sets(*settings)).stdout

    assert "GRPO of guesser on the built-in easy tasks" in planned(f"rlvr.model={guesser()}")
    assert "GRPO" not in planned()
