"""What `doctor` says of a GPU. Only the test marked `cuda` has one: the others simulate its faults."""

import json

import pytest
import torch
from click.testing import CliRunner
from msgspec.structs import replace

from benchseal.errors import CannotProceed
from benchseal.protocols.mnist import pins
from benchseal_runners.commands import doctor
from benchseal_runners.host.children import Children, Ended
from benchseal_runners.mnist import runner
from benchseal_runners.mnist.trial import try_lessons
from benchseal_runners.training import device
from benchseal_runners.training import runner as training
from benchseal_runners.training.faults import gpu_full, refuse_machine_faults
from tests.cli import benchseal, sets
from tests.gpus import pretend_gpus

BUDGETS = {name: replace(rules.budget, batch_size=4) for name, rules in pins.LESSONS.items()}
FULL = [
    "torch.AcceleratorError: CUDA error: out of memory",
    "torch.AcceleratorError: CUDA error: CUDA-capable device(s) is/are busy or unavailable",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 MiB",
    "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    "RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
]
IN_USE = "GPU 0 has 81,000 of 81,559 MiB in use"


def script(path, text):
    path.write_text(f"#!/bin/sh\ncat <<'END'\n{text}\nEND\nexit 1")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def full_gpu(monkeypatch):
    pretend_gpus(monkeypatch, ("H100", 81559, 81000, 99))
    monkeypatch.delenv(device.VISIBLE, raising=False)


@pytest.mark.parametrize("error", FULL)
def test_a_full_gpu_gets_that_diagnosis(full_gpu, tmp_path, error):
    log = (
        f"Traceback (most recent call last):\n{error}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1"
    )
    with pytest.raises(CannotProceed, match="The GPU is full") as before:
        device.usable_gpus(script(tmp_path / "python", log))
    with pytest.raises(CannotProceed, match="The GPU is full") as in_a_course:
        refuse_machine_faults("mine/41", log, "cuda")
    with pytest.raises(CannotProceed, match="The GPU is full") as in_a_lesson:
        runner._refuse_faults_of_the_machine("mlp/41", Ended(2, f"epoch 1\nError: {gpu_full(error)}\n"))
    for raised in (before, in_a_course, in_a_lesson):
        assert IN_USE in str(raised.value)
        assert "Install" not in str(raised.value)


@pytest.mark.parametrize(
    "error",
    [
        "CUDA error: no kernel image is available for execution on the device",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED",
        "DefaultCPUAllocator: can't allocate memory",
    ],
)
def test_no_other_fault_gets_it(error):
    assert gpu_full(error) is None


def test_the_trial_trains_every_lesson():
    said = try_lessons(BUDGETS, "cpu", 0)
    assert said == "7 lessons took up to 3 steps each on the CPU, in full precision"


def test_a_fault_in_the_trial_names_the_lesson(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import torch\n"
        "def fail(*_): raise RuntimeError('cuDNN error: CUDNN_STATUS_EXECUTION_FAILED')\n"
        "torch.nn.Conv2d.forward = fail\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(CannotProceed, match=r"lenet failed on the CPU: .*CUDNN_STATUS_EXECUTION_FAILED"):
        try_lessons({name: BUDGETS[name] for name in ("mlp", "lenet", "vae")}, "cpu", 0)


def test_a_loss_that_is_not_finite_fails_the_trial():
    with pytest.raises(CannotProceed, match=r"vae gave a \w+ that is not finite"):
        try_lessons({"vae": replace(BUDGETS["vae"], learning_rate=1e6)}, "cpu", 0)


def doctors_checks(*settings):
    chosen = sets("mnist.dataset=fake", "mnist.device=cuda", *settings)
    said = CliRunner().invoke(doctor.command, ["mnist", "--json", *chosen], catch_exceptions=False).stdout
    return {check["subject"]: check for check in json.loads(said)["checks"]}


def test_doctor_tries_each_gpu_but_only_once_torch_can_use_them(monkeypatch):
    tried = []

    def run(_self, command, *, timeout, env=None):
        tried.append(env and env[device.VISIBLE])
        return Ended(1, "RuntimeError: CUDA error: misaligned address")

    monkeypatch.setattr(Children, "run", run)
    monkeypatch.setenv(device.VISIBLE, "3,5")
    checks = doctors_checks()
    assert not checks["training device"]["ok"]
    assert "training on the GPU" not in checks

    tried.clear()
    monkeypatch.setattr(training, "usable_gpus", lambda _python: (device.UsableGpu("H100", 80000),) * 2)
    faults = doctors_checks()["training on the GPU"]["detail"].splitlines()
    assert [fault.partition(":")[0] for fault in faults] == ["lenet failed on GPU 3", "lenet failed on GPU 5"]
    assert sorted(tried) == ["3", "5"]
    assert "training on the GPU" not in doctors_checks("mnist.device=cpu")


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_on_cuda_doctor_trains_every_lesson():
    said = benchseal("doctor", "mnist", *sets("mnist.dataset=fake", "mnist.device=cuda")).stdout
    assert "7 lessons took up to 3 steps each on GPU" in said
    assert "reduced" not in said
