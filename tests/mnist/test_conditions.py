"""Each condition of `real-data`, unmet in turn, on made-up records that meet all the others."""

from dataclasses import replace as with_fields
from functools import cache

import pytest
from msgspec.structs import replace

from benchseal import verify
from benchseal.format.files import FolderFiles
from benchseal.protocols.mnist import pins, summarise
from benchseal.protocols.mnist.older import check_v1
from benchseal.protocols.mnist.records import ARTIFACTS, CHECKPOINT, SAMPLES, Epoch, PlannedLesson
from benchseal.verifier.summaries import recompute
from tests.forgery import PUBLIC, edit_result, sign
from tests.runs import copied_run, shared_run


@cache
def whole():
    small = recompute(FolderFiles(shared_run("mnist")), sealed=False).runners["mnist"].evidence
    model, units = small.units["vae/41"], {}
    for name, rules in pins.LESSONS.items():
        train, held_out = rules.sizes("mnist")
        work = (-(-train // rules.budget.batch_size), train, held_out, dict.fromkeys(rules.metrics, 1.0))
        for seed in pins.SEEDS:
            free = f"--dataset mnist --seed {seed} --device cpu --out x"
            run = replace(
                model.result,
                lesson=name,
                seed=seed,
                command=("python", "-m", pins.MODULE, name, *free.split()),
                epochs=tuple(Epoch(number + 1, *work) for number in range(rules.budget.epochs)),
                predictions="7" * held_out if rules.classifies else None,
            )
            units[f"{name}/{seed}"] = replace(model, id=f"{name}/{seed}", result=run)
    lessons = {name: PlannedLesson("0" * 64, rules.budget) for name, rules in pins.LESSONS.items()}
    spec = replace(small.plan.spec, dataset="mnist", seeds=pins.SEEDS, lessons=lessons)
    plan = replace(small.plan, spec=spec, units=tuple(units), inputs=pins.MNIST_SHA256)
    return with_fields(small, plan=plan, units=units, inputs={pins.TEST_LABELS: bytes(8) + b"\7" * 10_000})


def with_entry(unit, **changes):
    return with_fields(whole(), units={**whole().units, unit: replace(whole().units[unit], **changes)})


def with_run(unit, **changes):
    return with_entry(unit, result=replace(whole().units[unit].result, **changes))


def with_epoch(**changes):
    return with_run("mlp/42", epochs=(replace(whole().units["mlp/42"].result.epochs[0], **changes),))


def with_plan(**changes):
    return with_fields(whole(), plan=replace(whole().plan, **changes))


def with_spec(**changes):
    return with_plan(spec=replace(whole().plan.spec, **changes))


def lacking(evidence):
    summary = summarise(evidence)
    return summary.claim, {lack.condition for lack in summary.lacks}


def test_a_whole_run_lacks_nothing():
    assert lacking(whole()) == ("real-data", set())


def test_all_21_pairs():
    fewer = with_plan(units=whole().plan.units[1:])
    units = {unit: whole().units[unit] for unit in fewer.plan.units}
    assert lacking(with_fields(fewer, units=units)) == ("smoke", {"matrix"})


@pytest.mark.parametrize("code", [1, None])
def test_each_passed(code):
    assert lacking(with_run("gan/43", exit_code=code)) == ("none", {"passed"})


@pytest.mark.parametrize("name", pins.MNIST_SHA256)
def test_the_datas_hashes(name):
    assert lacking(with_plan(inputs={**pins.MNIST_SHA256, name: "0" * 64})) == ("executed", {"data"})


@pytest.mark.parametrize("words", ["--epochs=1", "--epochs 1", "--max-train-batches 9", "--lr 1", "--epo 1"])
def test_no_override_however_spelled(words):
    command = whole().units["mlp/41"].result.command
    for changed in ((*command, *words.split()), (*command[:4], *words.split(), *command[4:])):
        assert lacking(with_run("mlp/41", command=changed)) == ("smoke", {"overrides"})


def test_no_override_in_the_plan_or_the_threads():
    lessons, config = whole().plan.spec.lessons, whole().units["mlp/41"].result.config
    hasty = replace(lessons["mlp"], budget=replace(lessons["mlp"].budget, learning_rate=0.1))
    for evidence in (
        with_spec(overrides={"epochs": 1}),
        with_spec(lessons={**lessons, "mlp": hasty}),
        with_run("mlp/41", config=replace(config, threads=2)),
    ):
        assert lacking(evidence) == ("smoke", {"overrides"})


def test_the_budget_is_spent():
    short = with_run("gan/41", epochs=whole().units["gan/41"].result.epochs[:-1])
    for evidence in (short, with_epoch(steps=468), with_epoch(samples=59_999), with_epoch(eval_samples=10)):
        assert lacking(evidence) == ("smoke", {"budget"})


@pytest.mark.parametrize("metrics", [{"train_loss": 1.0}, dict.fromkeys(pins.LESSONS["mlp"].metrics)])
def test_metrics_are_there_and_finite(metrics):
    assert lacking(with_epoch(metrics=metrics)) == ("none", {"metrics"})


@pytest.mark.parametrize("name", [*ARTIFACTS, SAMPLES])
def test_the_artifacts(name):
    kept = {key: value for key, value in whole().units["vae/42"].attachments.items() if key != name}
    assert lacking(with_entry("vae/42", attachments=kept)) == ("none", {"artifacts"})


def test_a_classifier_leaves_predictions():
    assert lacking(with_run("mlp/41", predictions=None)) == ("none", {"artifacts"})


@pytest.mark.parametrize(("lesson", "floor"), [("lenet", 9500), ("mlp", 9300), ("alexnet", 9500)])
def test_accuracy_is_above_the_floor(lesson, floor):
    def getting(right):
        return lacking(with_run(f"{lesson}/41", predictions=("7" * right).ljust(10_000, "1")))

    assert (getting(floor), getting(floor + 1)) == (("executed", {"accuracy"}), ("real-data", set()))


@pytest.mark.parametrize(("peak", "lacks"), [(None, {"cuda-memory"}), (0, {"cuda-memory"}), (1, set())])
def test_a_cuda_run_used_cuda_memory(peak, lacks):
    def moved(run):
        command = tuple("cuda" if word == "cpu" else word for word in run.command)
        return replace(run, command=command, peak_cuda_bytes=peak)

    units = {unit: replace(entry, result=moved(entry.result)) for unit, entry in whole().units.items()}
    assert lacking(with_fields(with_spec(device="cuda"), units=units))[1] == lacks


def test_the_precision_is_on_record_and_less_than_full_is_noted():
    config = whole().units["mlp/42"].result.config
    assert (config.precision, summarise(whole()).deviations) == ("full", ())
    summary = summarise(with_run("mlp/42", config=replace(config, precision="reduced")))
    assert [(one.code, one.actual) for one in summary.deviations] == [("reduced-precision", "1")]
    assert summary.claim == "real-data"


def test_version_1_records_no_precision():
    small = recompute(FolderFiles(shared_run("mnist")), sealed=False).runners["mnist"].evidence
    problems = check_v1(with_fields(small, plan=replace(small.plan, protocol=pins.V1)))
    assert ["gives a precision" in problem.message for problem in problems] == [True, True]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda run: run.update(seed=42), "another lesson or seed"),
        (lambda run: run.update(peak_cuda_bytes=1), "CUDA memory for a run on the CPU"),
        (lambda run: run.update(config=None), "without recording its settings"),
        (lambda run: run["config"].update(dataset="mnist"), "config.dataset is not what the plan gives"),
        (lambda run: run["config"].update(gpu="H100"), "must name a GPU"),
        (lambda run: run.update(predictions="0" * 500), "predictions are correct"),
        (lambda run: run.update(predictions="0"), "one prediction for each image"),
        (lambda run: run.update(weights_sha256="0" * 64), f"not what its {CHECKPOINT} gives"),
        (lambda run: run["epochs"][0].update(steps=1), "not what its metrics.jsonl gives"),
    ],
)
def test_what_no_honest_run_records_is_refused(tmp_path, change, said):
    edit_result(run := copied_run("mnist", tmp_path / "run"), "mnist", "lenet/41", change)
    assert said in " ".join(map(str, verify(sign(run, tmp_path / "b.zip"), keys=PUBLIC).problems))
