"""A summary of training runs, in words."""

from collections.abc import Iterable, Sequence
from typing import Any

from benchseal.format.claims import Claim
from benchseal.format.evidence import Evidence
from benchseal.format.text import counted, some
from benchseal.protocols.mnist.conditions import MnistEvidence
from benchseal.protocols.mnist.records import Device, MnistSummary, UnmetCondition
from benchseal.wording import Meaning

NO_PAPER = "That any lesson reaches a paper's benchmark."


def hardware(evidence: Evidence[Any, Any, Any], device: Device | None, gpus: Iterable[str | None]) -> str:
    """Name the GPUs or CPUs that trained, such as `CUDA: NVIDIA H100`."""
    cpus = (machine.cpu for machine in evidence.machines)
    names = sorted({name for name in (gpus if device == "cuda" else cpus) if name})
    kind = "CUDA" if device == "cuda" else "CPU only"
    return f"{kind}: {', '.join(names)}" if names else kind


def describe_unmet(claim: Claim, unmet: Sequence[UnmetCondition]) -> tuple[str, ...]:
    """Give one line for each unmet condition, since hundreds of lessons can fail in the same way."""
    lines = []
    for condition in dict.fromkeys(item.condition for item in unmet):
        alike = [str(item) for item in unmet if item.condition == condition]
        lines.append(f"Unmet condition of {claim} ({condition}): {some(alike, 3, '; ')}.")
    return tuple(lines)


def describe(evidence: MnistEvidence, summary: MnistSummary) -> Meaning:
    configs = [entry.result.config for entry in evidence.units.values() if entry.result.config]
    data = "generated digits"
    if summary.dataset == "mnist":
        data = "unpinned data" if any(item.condition == "data" for item in summary.lacks) else "real MNIST"
    runs = counted(summary.passed, "training run")
    shows = [f"{runs} on {data} ended with finite metrics and every artifact."]
    for lesson in evidence.plan.spec.lessons:
        scores = [
            f"{result.correct / result.tested:.2%} (seed {result.seed})"
            for result in summary.results
            if result.lesson == lesson and result.correct is not None and result.tested
        ]
        if scores:
            shows.append(f"{lesson}: {', '.join(scores)} of the test images, counted from its predictions.")
    return Meaning(
        headline=f"{summary.passed} of {summary.runs} runs passed on {data}",
        behind=hardware(evidence, summary.device, (config.gpu for config in configs)),
        shows=tuple(shows) if summary.passed else (),
        does_not_show=(
            *describe_unmet("real-data", summary.lacks),
            NO_PAPER,
            *(["That the lessons run on a GPU."] if summary.device == "cpu" else []),
            "That the checkpoints give these predictions and samples. A replay checks it.",
        ),
        declared=("The device, the times, the work counted and the training losses.",),
    )
