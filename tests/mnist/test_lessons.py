import os
import subprocess
import sys
from functools import cache

import pytest
import torch
from msgspec.structs import replace
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from benchseal.protocols.mnist import pins
from benchseal_runners.mnist import data, loop
from benchseal_runners.mnist.lessons.lesson import Digits, Noise

CPU, META = torch.device("cpu"), torch.device("meta")
GENERATIVE = [name for name, rules in pins.LESSONS.items() if not rules.classifies]
each_lesson = pytest.mark.parametrize("name", pins.LESSONS)


@cache
def digits():
    return loop.load_digits(data.read_files("fake"), CPU)


def lesson(name, device=CPU, seed=41, **changes):
    return loop.new_lesson(name, replace(pins.LESSONS[name].budget, **changes), seed, device)


def on(device, some):
    return Digits(some.images.to(device), some.labels.to(device))


def weights(model):
    return torch.cat([tensor.flatten().float().cpu() for tensor in model.state_dict().values()])


def trained(name, seed=41, device=CPU, evaluated=50):
    model = lesson(name, device, seed, epochs=2, batch_size=16)
    learned, held_out = on(device, digits()[0][:33]), on(device, digits()[1][:evaluated])
    return model, [epoch for epoch, _ in loop.train(model, learned, held_out)]


class OneDevice(TorchFunctionMode):
    """Some `meta` kernels accept a CPU tensor that their CUDA twin refuses, or copies while the GPU waits."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        assert len({tensor.device for tensor in tensors if tensor.dim()}) <= 1, f"{function} mixes devices"
        return function(*args, **(kwargs or {}))


@each_lesson
def test_no_tensor_stays_on_the_cpu_and_no_step_reads_a_value(name):
    # A `meta` tensor has no values, so whatever would wait for a GPU raises here.
    model, some = lesson(name, META, batch_size=4, steps=2), on(META, digits()[0][:6])
    with OneDevice():
        steps = list(loop.learn_epoch(model, some, loop.falling_rates(model, some)))
        results = tree_leaves([steps, loop.measure(model, some)])
        results += [loop.draw(model)] if name in GENERATIVE else []
    assert len(steps) == 2
    assert {tensor.device for tensor in results} == {META}


def test_the_placement_check_fires():
    with OneDevice(), pytest.raises(AssertionError, match="mixes devices"):
        torch.ones(3, device=META)[torch.tensor([0, 1])]
    with pytest.raises(RuntimeError, match="meta"):
        torch.ones(1, device=META).item()


@each_lesson
def test_work_is_counted_as_done_and_a_seed_fixes_the_weights(name):
    model, epochs = trained(name)
    assert [(e.epoch, e.steps, e.samples, e.eval_samples) for e in epochs] == [(1, 3, 33, 50), (2, 3, 33, 50)]
    assert tuple(epochs[-1].metrics) == pins.LESSONS[name].metrics
    assert None not in epochs[-1].metrics.values()
    assert all(optimiser.param_groups[0]["lr"] == 0 for optimiser in model.optimisers)
    # Evaluating on fewer images would shift the training noise if the two shared a generator.
    assert torch.equal(weights(model), weights(trained(name, evaluated=7)[0]))
    assert not torch.equal(weights(model), weights(trained(name, seed=42)[0]))


@each_lesson
def test_every_parameter_learns(name):
    first = dict(lesson(name).named_parameters())
    assert not [key for key, now in trained(name)[0].named_parameters() if torch.equal(now, first[key])]


def test_each_side_of_the_gan_follows_only_its_own_loss():
    model = lesson("gan")
    before = weights(model.discriminator)
    model.descend(model._realness(model.draw(4, Noise(CPU))), 1)
    assert torch.equal(before, weights(model.discriminator))
    assert all(parameter.grad is None for parameter in model.discriminator.parameters())


@pytest.mark.parametrize("name", GENERATIVE)
@pytest.mark.parametrize(("samples", "steps", "size"), [(64, 20, (242, 242)), (1, 1, (28, 28))])
def test_the_grid_holds_the_samples_and_is_drawn_alike_each_time(name, samples, steps, size):
    model = lesson(name, samples=samples, steps=steps)
    assert loop.draw(model).isfinite().all()
    assert loop.sample_grid(model).size == size
    assert loop.sample_grid(model).tobytes() == loop.sample_grid(model).tobytes()


def test_the_limits_cut_an_epoch_short():
    model = lesson("mlp", max_train_batches=2, max_eval_batches=1)
    [(epoch, _)] = loop.train(model, *digits())
    assert (epoch.steps, epoch.samples, epoch.eval_samples) == (2, 256, 128)


def test_a_loss_that_is_not_finite_is_recorded_as_none():
    [(epoch, _)] = loop.train(lesson("vae", epochs=1, learning_rate=1e6, max_train_batches=3), *digits())
    assert epoch.metrics["val_loss"] is None


@each_lesson
def test_the_split_is_the_protocols(name):
    learned, held_out = loop.split(name, *digits())
    assert (len(learned), len(held_out)) == pins.LESSONS[name].sizes("fake")
    source = digits()[0][2700:] if pins.LESSONS[name].holds_out else digits()[1]
    assert torch.equal(held_out.images, source.images)


@pytest.fixture
def deterministic(monkeypatch):
    for name in loop._ENVIRONMENT:
        monkeypatch.setenv(name, "1")
    loop.make_deterministic()
    yield
    torch.set_flush_denormal(False)


def test_the_deterministic_settings(deterministic):
    assert torch.get_num_threads() == pins.THREADS
    assert torch.are_deterministic_algorithms_enabled()
    assert not torch.backends.cudnn.benchmark
    assert torch.backends.cudnn.conv.fp32_precision == torch.backends.cuda.matmul.fp32_precision == "ieee"
    assert os.environ["CUBLAS_WORKSPACE_CONFIG"] == ":4096:8"
    assert os.environ["NVIDIA_TF32_OVERRIDE"] == "0"
    assert loop.measured_precision(CPU) == "full"


class RoundedToTf32(TorchFunctionMode):
    def __init__(self, name):
        super().__init__()
        self.name = name

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if self.name in function.__name__:
            args = [(factor.view(torch.int32) + 2**12 & -(2**13)).view(torch.float32) for factor in args]
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("operation", ["matmul", "conv2d"])
def test_tf32_in_either_operation_is_measured(operation):
    with RoundedToTf32(operation):
        assert loop.measured_precision(CPU) == "reduced"


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda",
            marks=[
                pytest.mark.cuda,
                pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
            ],
        ),
    ],
)
def test_no_variable_turns_tf32_on(device):
    # torch reads its variable at import. `allow_tf32` raises if torch's two settings differ.
    script = f"""
import torch
from benchseal_runners.mnist import loop
matmul = torch.backends.cuda.matmul
print(matmul.fp32_precision)
loop.make_deterministic()
print(matmul.fp32_precision, matmul.allow_tf32, loop.measured_precision(loop.open_device("{device}")))
"""
    asking = {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1", "NVIDIA_TF32_OVERRIDE": "1"}
    env = {**os.environ, **asking, "ONEDNN_DEFAULT_FPMATH_MODE": "BF16"}
    said = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert said.split() == ["tf32", "ieee", "False", "full"]


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.filterwarnings("ignore:Synchronization debug mode is a prototype")
@each_lesson
def test_on_cuda_training_repeats_never_waits_and_agrees_with_the_cpu(name, deterministic):
    device = loop.open_device("cuda")
    model, epochs = trained(name, device=device)
    assert torch.equal(weights(model), weights(trained(name, device=device)[0]))
    assert torch.cuda.max_memory_allocated() > 0

    twin = lesson(name, batch_size=16)
    twin.load_state_dict(model.state_dict())
    for metric, value in loop.evaluate(twin, digits()[1][:50]).metrics.items():
        assert value == pytest.approx(epochs[-1].metrics[metric], rel=1e-3)

    some = on(device, digits()[0][:64])
    steps = loop.learn_epoch(model, some, loop.falling_rates(model, some))
    next(steps)
    try:
        torch.cuda.set_sync_debug_mode("error")
        assert len(list(steps)) == 3
    finally:
        torch.cuda.set_sync_debug_mode("default")
