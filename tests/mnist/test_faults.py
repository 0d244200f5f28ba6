"""There is no GPU here, so torch's own exception classes are raised with the texts that it gives them."""

import os
import traceback

import pytest
import torch

from benchseal.errors import CannotProceed
from benchseal.format.files import FolderFiles
from benchseal.verifier.summaries import recompute
from benchseal_runners.mnist import data
from benchseal_runners.mnist.checkpoints import CheckpointEvaluator
from benchseal_runners.training.faults import refuse_machine_faults
from tests.cli import benchseal, sets
from tests.runs import shared_run

FAULTS = [
    torch.AcceleratorError("CUDA error: uncorrectable ECC error encountered\nCUDA kernel errors might be..."),
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB"),
    torch.cuda.DeferredCudaCallError("CUDA call failed lazily at initialization"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR"),
    RuntimeError("CUDA driver error: unknown error"),
]
BUG = ValueError("shapes differ")


def log_of(error):
    return "".join(traceback.format_exception(error))


@pytest.mark.parametrize("script_on", [None, "cuda"])
@pytest.mark.parametrize("error", FAULTS)
def test_a_cuda_fault_of_any_type_is_the_machines(error, script_on):
    wrapped = ValueError("training failed")
    wrapped.__cause__ = error
    aborted = f"terminate called after throwing an instance\n  what():  CUDA error: {error}"
    for log in (log_of(error), log_of(wrapped), aborted):
        with pytest.raises(CannotProceed, match="hardware or disk error"):
            refuse_machine_faults("mlp/41", log, script_on)
    refuse_machine_faults("mlp/41", log_of(error) + "going on\n" + log_of(BUG), script_on)


@pytest.mark.parametrize(
    ("error", "device"),
    [
        (torch.AcceleratorError("CUDA error: device-side assert triggered"), "cuda"),
        (RuntimeError("No CUDA GPUs are available"), "cpu"),
    ],
)
def test_what_only_a_courses_script_can_get_wrong(error, device):
    refuse_machine_faults("mine/41", log_of(error), device)
    with pytest.raises(CannotProceed):
        refuse_machine_faults("mlp/41", log_of(error))


def test_a_lesson_that_meets_one_is_not_recorded(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'benchseal_runners.mnist.train' in sys.orig_argv:\n"
        "    import torch\n"
        "    def fail(*_, **__): raise torch.AcceleratorError('CUDA error: unspecified launch failure')\n"
        "    torch.autograd.backward = fail\n"
    )
    chosen = sets("mnist.dataset=fake", "mnist.device=cpu", "mnist.lessons=mlp", "mnist.seeds=41")
    faulty = {**os.environ, "PYTHONPATH": str(tmp_path)}
    said = benchseal("run", "mnist", "--out", tmp_path / "run", *chosen, env=faulty, expect=2).stderr
    assert "unspecified launch failure" in said
    assert not list(tmp_path.glob("run/mnist/units/*"))


def test_a_fault_during_replay_is_no_disagreement(monkeypatch):
    def fail(*_):
        raise FAULTS[0]

    evidence = recompute(FolderFiles(shared_run("mnist")), sealed=False).runners["mnist"].evidence
    evaluator = CheckpointEvaluator(data.read_files("fake"), "cpu")
    monkeypatch.setattr(torch.nn.Module, "to", fail)
    with pytest.raises(CannotProceed, match="uncorrectable ECC"):
        evaluator.check(evidence, "lenet/41")
