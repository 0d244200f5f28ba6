"""What `real-data` needs, and the claim that is left when a condition is unmet."""

from collections.abc import Iterable, Iterator, Sequence

from benchseal.format.claims import Claim
from benchseal.format.evidence import Evidence
from benchseal.format.run_folder import Entry
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.records import (
    ARTIFACTS,
    SAMPLES,
    Condition,
    Device,
    LessonRun,
    Metrics,
    MnistSpec,
    UnmetCondition,
    unit_id,
)

MnistEvidence = Evidence[MnistSpec, LessonRun, None]

FAILING: tuple[Condition, ...] = ("passed", "metrics", "artifacts", "cuda-memory")
"""A run that does not meet one of these has failed."""
_LESS_WORK: tuple[Condition, ...] = ("matrix", "overrides", "budget")


def earned(unmet: Sequence[UnmetCondition], strongest: Claim) -> Claim:
    """Give the claim that is left: `strongest` if every condition is met, `smoke` if work was left out."""
    if any(item.condition in _LESS_WORK for item in unmet):
        return "smoke"
    return "executed" if unmet else strongest


def passed(unmet: Iterable[UnmetCondition]) -> bool:
    """Say whether none of these unmet conditions fails the run."""
    return not any(item.condition in FAILING for item in unmet)


def unmet_by_exit_code(unit: str, exit_code: int | None) -> Iterator[UnmetCondition]:
    if exit_code != 0:
        yield UnmetCondition(
            "passed", unit, "ran out of time" if exit_code is None else f"exited with {exit_code}"
        )


def unmet_by_metrics(
    unit: str, required: Sequence[str], epochs: Sequence[Metrics]
) -> Iterator[UnmetCondition]:
    """Report a required metric that some epoch lacks, and any metric that is not finite."""
    if missing := [name for name in required if not epochs or any(name not in each for each in epochs)]:
        yield UnmetCondition("metrics", unit, f"did not report {', '.join(missing)}")
    if broken := sorted({name for each in epochs for name, value in each.items() if value is None}):
        yield UnmetCondition("metrics", unit, f"not finite: {', '.join(broken)}")


def unmet_by_cuda_memory(unit: str, device: Device, peak_cuda_bytes: int | None) -> Iterator[UnmetCondition]:
    if device == "cuda" and not peak_cuda_bytes:
        yield UnmetCondition(
            "cuda-memory", unit, "used no CUDA memory, so nothing shows that it ran on the GPU"
        )


def unmet_by_matrix(wanted: Sequence[str], finished: Iterable[str]) -> Iterator[UnmetCondition]:
    """Report that some lesson or seed was not run."""
    if missing := set(wanted) - set(finished):
        yield UnmetCondition("matrix", None, f"has {len(wanted) - len(missing)} of the {len(wanted)} runs")


def correct_predictions(evidence: MnistEvidence, predictions: str) -> int:
    """Count the predictions that match the test labels."""
    labels = evidence.inputs[pins.TEST_LABELS][pins.LABELS_HEADER :]
    return sum(guess == str(label) for guess, label in zip(predictions, labels, strict=False))


def sources_run(evidence: MnistEvidence) -> dict[str, set[str]]:
    """Give the hashes of the sources that each lesson's finished units ran."""
    sources: dict[str, set[str]] = {}
    for entry in evidence.units.values():
        run = entry.result
        planned = evidence.plan.spec.lessons[run.lesson].source_sha256
        sources.setdefault(run.lesson, set()).add(run.source_sha256 or planned)
    return sources


def unmet_by_run(evidence: MnistEvidence) -> Iterator[UnmetCondition]:
    """Yield the conditions that the run as a whole fails: all lessons and seeds, no override, real data."""
    spec = evidence.plan.spec
    yield from unmet_by_matrix(
        [unit_id(lesson, seed) for lesson in pins.LESSONS for seed in pins.SEEDS], evidence.units
    )
    if spec.overrides:
        yield UnmetCondition("overrides", None, f"overrides {', '.join(spec.overrides)}")
    if spec.dataset == "fake":
        yield UnmetCondition("data", None, "used generated digits")
    elif other := [name for name, pin in pins.MNIST_SHA256.items() if evidence.plan.inputs.get(name) != pin]:
        yield UnmetCondition("data", None, f"not the pinned MNIST files: {', '.join(other)}")


def unmet_by_unit(evidence: MnistEvidence, entry: Entry[LessonRun]) -> Iterator[UnmetCondition]:
    """Yield the conditions that one training run fails."""
    run, spec = entry.result, evidence.plan.spec
    rules = pins.LESSONS[run.lesson]
    if run.exit_code != 0:
        yield from unmet_by_exit_code(entry.id, run.exit_code)
        return
    yield from unmet_by_metrics(entry.id, rules.metrics, [epoch.metrics for epoch in run.epochs])
    yield from unmet_by_cuda_memory(entry.id, spec.device, run.peak_cuda_bytes)

    wanted = ARTIFACTS if rules.classifies else (*ARTIFACTS, SAMPLES)
    missing = [name for name in wanted if name not in entry.attachments or not entry.attachments[name].size]
    if rules.classifies and not run.predictions:
        missing.append("predictions")
    if missing:
        yield UnmetCondition("artifacts", entry.id, f"left no {', '.join(missing)}")

    # An override that the plan declares is said once, for the whole run.
    if not spec.overrides:
        yield from _unmet_by_budget(entry.id, run, spec)
    if rules.floor_percent and run.predictions and spec.dataset == "mnist" and not spec.overrides:
        correct, tested = correct_predictions(evidence, run.predictions), pins.SIZES["mnist"][1]
        if 100 * correct <= rules.floor_percent * tested:
            detail = f"{correct} of {tested} correct is not above the floor of {rules.floor_percent}%"
            yield UnmetCondition("accuracy", entry.id, detail)


def _unmet_by_budget(unit: str, run: LessonRun, spec: MnistSpec) -> Iterator[UnmetCondition]:
    rules = pins.LESSONS[run.lesson]
    # Only the one spelling of the protocol's command passes, so no spelling of an override can.
    values = (spec.dataset, str(run.seed), spec.device, *run.command[-1:])
    options = [word for pair in zip(pins.FREE_OPTIONS, values, strict=False) for word in pair]
    if list(run.command[1:]) != ["-m", pins.MODULE, run.lesson, *options]:
        yield UnmetCondition("overrides", unit, "its command is not the protocol's")
    if spec.lessons[run.lesson].budget != rules.budget:
        yield UnmetCondition("overrides", unit, "its budget is not the protocol's")
    if run.config and run.config.threads != pins.THREADS:
        yield UnmetCondition("overrides", unit, f"used {run.config.threads} threads, not {pins.THREADS}")

    train, evaluation = rules.sizes(spec.dataset)
    steps = -(-train // rules.budget.batch_size)
    due = [(number, steps, train, evaluation) for number in range(1, rules.budget.epochs + 1)]
    if [(epoch.epoch, epoch.steps, epoch.samples, epoch.eval_samples) for epoch in run.epochs] != due:
        detail = (
            f"did not spend {len(due)} epoch(s), each of {steps} steps on {train} images"
            f" and an evaluation on {evaluation}"
        )
        yield UnmetCondition("budget", unit, detail)
