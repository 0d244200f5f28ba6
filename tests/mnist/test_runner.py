import gzip
import json
import os
import subprocess
from contextlib import ExitStack

import pytest

from benchseal import verify
from benchseal.errors import CannotProceed
from benchseal.format.records import encode_line, sha256
from benchseal.format.run_folder import RECORD, unit_folder
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.records import ARTIFACTS, CHECKPOINT, SAMPLES
from benchseal.protocols.mnist.weights import weights_sha256
from benchseal_runners.mnist import data
from benchseal_runners.training import device
from tests.cli import benchseal, sets
from tests.forgery import PUBLIC, edit_json, rederive, sign
from tests.runs import copied_run, shared_run


def summary_of(run):
    return json.loads((run / "mnist/summary.json").read_bytes())


def test_a_run_leaves_its_files_and_says_what_it_lacks():
    run = shared_run("mnist")
    assert {path.name for path in (run / unit_folder("mnist", "vae/41")).iterdir()} == {
        RECORD,
        SAMPLES,
        *ARTIFACTS,
    }
    summary = summary_of(run)
    assert (summary["claim"], summary["passed"]) == ("smoke", 2)
    assert [lack["detail"] for lack in summary["lacks"]] == ["has 2 of the 21 runs", "used generated digits"]


def test_a_pasted_command_gives_the_same_weights_and_planning_runs_nothing(tmp_path):
    chosen = sets("mnist.dataset=fake", "mnist.device=cpu")
    commands = benchseal("plan", "mnist", "--commands", *chosen, cwd=tmp_path).stdout.splitlines()
    assert (len(commands), list(tmp_path.iterdir())) == (21, [])
    subprocess.run(commands[0], shell=True, check=True, cwd=tmp_path)
    again = weights_sha256((tmp_path / "out/mnist/lenet-41" / CHECKPOINT).read_bytes())
    assert again == summary_of(shared_run("mnist"))["results"][0]["weights_sha256"]


def test_the_mlp_learns_real_mnist(data_folder, tmp_path):
    benchseal("run", "mnist", "--out", tmp_path, *sets("mnist.lessons=mlp", "mnist.seeds=41"))
    (result,) = summary_of(tmp_path)["results"]
    assert result["correct"] >= 9400
    assert result["tested"] == 10_000


def test_files_are_used_packed_or_not_and_wrong_bytes_are_named(data_folder, tmp_path, monkeypatch):
    files = data.read_files("mnist")
    for name in (pins.TRAIN_IMAGES, pins.TEST_IMAGES, pins.TEST_LABELS):
        (tmp_path / name).write_bytes(files[name])
    (packed := tmp_path / f"{pins.TRAIN_LABELS}.gz").write_bytes(gzip.compress(files[pins.TRAIN_LABELS]))
    monkeypatch.setenv("BENCHSEAL_DATA", str(tmp_path))
    assert data.hashes(data.read_files("mnist")) == pins.MNIST_SHA256
    for wrong in (gzip.compress(bytes(60_008)), packed.read_bytes()[:100]):
        packed.write_bytes(wrong)
        with pytest.raises(CannotProceed, match=f"{packed.name} is not MNIST's"):
            data.read_files("mnist")


def test_cuda_without_a_gpu_is_refused_before_anything_runs(tmp_path):
    chosen, hidden = sets("mnist.device=cuda", "mnist.dataset=fake"), {**os.environ, device.VISIBLE: ""}
    said = benchseal("run", "mnist", "--out", tmp_path / "run", *chosen, env=hidden, expect=2).stderr
    assert "mnist.device=cpu" in said
    assert not (tmp_path / "run/mnist").exists()


def test_a_gpu_that_torch_cannot_use_is_never_passed_over(tmp_path, monkeypatch):
    (tmp_path / "nvidia0").touch()
    (python := tmp_path / "python").write_text("#!/bin/sh\necho RuntimeError: no kernel image; exit 1")
    python.chmod(0o755)
    monkeypatch.setattr("benchseal_runners.host.gpus.DEVICE_FILES", tmp_path)
    monkeypatch.delenv(device.VISIBLE, raising=False)
    assert device.chosen_device("auto") == "cuda"
    with pytest.raises(CannotProceed, match="torch cannot use it: RuntimeError: no kernel image"):
        device.usable_gpus(str(python))


def test_jobs_are_spread_over_the_visible_gpus(monkeypatch):
    monkeypatch.setenv(device.VISIBLE, "3,5")
    shares = device.GpuShares(2)
    with ExitStack() as stack:
        given = [stack.enter_context(shares.environment())[device.VISIBLE] for _ in range(4)]
    assert given == ["3", "5", "3", "5"]


def test_replay_catches_forged_predictions(tmp_path):
    run = copied_run("mnist", tmp_path / "run")
    folder = run / unit_folder("mnist", "lenet/41")
    labels = data.read_files("fake")[pins.TEST_LABELS][pins.LABELS_HEADER :]

    def perfect(record):
        result = record["result"]
        assert result["epochs"][0]["metrics"]["eval_acc"] < 1
        result["predictions"] = "".join(map(str, labels))
        result["epochs"][0]["metrics"]["eval_acc"] = 1.0
        (folder / "metrics.jsonl").write_bytes(line := encode_line(result["epochs"][0]))
        record["attachments"]["metrics.jsonl"].update(sha256=sha256(line), size=len(line))

    edit_json(folder / RECORD, perfect)
    rederive(run)
    forged = sign(run, tmp_path / "b.zip")
    assert verify(forged, keys=PUBLIC)
    found = json.loads(benchseal("replay", forged, "--key", PUBLIC, "--json", expect=1).stdout)["findings"]
    assert [finding["verdict"] for finding in found] == ["disagreed", "agreed"]
    assert "predictions are not its checkpoint's" in found[0]["detail"]
