"""Find contradictions in a training run's records."""

from collections.abc import Callable, Iterator

from benchseal.errors import BadEvidence
from benchseal.format.records import Problem, decode
from benchseal.format.run_folder import Entry
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.conditions import MnistEvidence, correct_predictions
from benchseal.protocols.mnist.records import CHECKPOINT, CONFIG, METRICS, Config, Epoch, LessonRun, unit_id
from benchseal.protocols.mnist.weights import weights_sha256


def check(evidence: MnistEvidence) -> Iterator[Problem]:
    plan = evidence.plan
    if plan.units != tuple(unit_id(lesson, seed) for lesson in plan.spec.lessons for seed in plan.spec.seeds):
        yield evidence.contradiction("its units are not each of its lessons with each of its seeds")
        return
    labels = plan.carried.get(pins.TEST_LABELS)
    if labels is None or labels != plan.inputs.get(pins.TEST_LABELS):
        yield evidence.contradiction("does not carry the test labels that it names as an input")
        return
    for entry in evidence.units.values():
        if entry.id != unit_id(entry.result.lesson, entry.result.seed):
            yield evidence.contradiction("names another lesson or seed than its unit", entry)
            continue
        for faults in (_against_plan, _against_predictions, _against_attachments):
            yield from (evidence.contradiction(fault, entry) for fault in faults(evidence, entry))


def _against_plan(evidence: MnistEvidence, entry: Entry[LessonRun]) -> Iterator[str]:
    run, spec = entry.result, evidence.plan.spec
    if spec.device == "cpu" and run.peak_cuda_bytes is not None:
        yield "gives CUDA memory for a run on the CPU"
    planned_source = spec.lessons[run.lesson].source_sha256
    if run.source_sha256 == planned_source:
        yield "names a source of its own, which is that of the plan"
    if run.config is None:
        if run.exit_code == 0:
            yield "passed without recording its settings"
        return
    planned = {
        "lesson": run.lesson,
        "seed": run.seed,
        "dataset": spec.dataset,
        "device": spec.device,
        "data_sha256": evidence.plan.inputs,
        "source_sha256": run.source_sha256 or planned_source,
        "budget": spec.lessons[run.lesson].budget,
    }
    for field, value in planned.items():
        if getattr(run.config, field) != value:
            yield f"config.{field} is not what the plan gives"
    if (run.config.gpu is None) != (spec.device == "cpu"):
        yield "must name a GPU if it ran on CUDA, and only then"


def _against_predictions(evidence: MnistEvidence, entry: Entry[LessonRun]) -> Iterator[str]:
    run = entry.result
    if not run.predictions:
        return
    if not pins.LESSONS[run.lesson].classifies:
        yield "holds predictions of a lesson that classifies nothing"
    elif not run.epochs or run.epochs[-1].eval_samples != len(run.predictions):
        yield "does not hold one prediction for each image that it evaluated"
    else:
        correct, stated = (
            correct_predictions(evidence, run.predictions),
            run.epochs[-1].metrics.get("eval_acc"),
        )
        if stated is not None and stated != correct / len(run.predictions):
            yield f"eval_acc is {stated}, but {correct} of its {len(run.predictions)} predictions are correct"


def _against_attachments(evidence: MnistEvidence, entry: Entry[LessonRun]) -> Iterator[str]:
    """An attachment may be withheld, but one that is there tells the same story as the record."""
    run = entry.result
    if (CHECKPOINT in entry.attachments) != (run.weights_sha256 is not None):
        yield "must give weights_sha256 if it has a checkpoint, and only then"
    readers: dict[str, tuple[str, Callable[[bytes], object]]] = {
        CONFIG: ("config", lambda data: decode(data, Config)),
        METRICS: ("epochs", lambda data: tuple(decode(line, Epoch) for line in data.splitlines())),
        CHECKPOINT: ("weights_sha256", weights_sha256),
    }
    for name, (field, read) in readers.items():
        try:
            if (data := evidence.attachment(entry, name)) and read(data) != getattr(run, field):
                yield f"{field} is not what its {name} gives"
        except BadEvidence as error:
            yield f"its {name} {error.cause}"
