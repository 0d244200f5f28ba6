"""What `reproduce` takes from an IPO plan."""

from benchseal.errors import CannotProceed
from benchseal.format.records import decode, encode_line
from benchseal.format.text import counted
from benchseal.protocols.ipo.pins import PINNED_SETS
from benchseal.protocols.ipo.records import PROBLEMS, SAMPLES, IpoEvidence
from benchseal_runners.engine.reruns import Rerun
from benchseal_runners.ipo.problems import BUILT_IN


def take_work(evidence: IpoEvidence, rerun: Rerun) -> None:
    spec = evidence.plan.spec
    take_problems(evidence, rerun)
    if spec.answers:
        _take_model(evidence, rerun)
    rerun.take("ipo", answers=spec.answers, split=spec.split or "all")


def take_problems(evidence: IpoEvidence, rerun: Rerun) -> None:
    """Take all that decides the triples and tasks."""
    spec = evidence.plan.spec
    problems, programs = spec.source, str(spec.programs)
    if spec.source not in (*PINNED_SETS, BUILT_IN):
        _ask_to_run(f"the publisher's own {counted(len(spec.problems), 'problem')}", rerun)
        problems = rerun.file(PROBLEMS, evidence.inputs[PROBLEMS])
    if spec.programs == "samples":
        _ask_to_run("the publisher's own programs", rerun)
        samples = decode(evidence.inputs[SAMPLES], dict[str, str])
        rows = (encode_line({"task_id": name, "solution": program}) for name, program in samples.items())
        programs = rerun.file("samples.jsonl", b"".join(rows))
    if spec.programs == "model":
        _take_model(evidence, rerun)
    rerun.take(
        "ipo",
        problems=problems,
        ids=spec.problems,
        programs=programs,
        seed=spec.seed,
        synthetic=spec.synthetic,
        tasks_per_kind=spec.tasks_per_kind,
        max_tokens=spec.max_tokens,
        answers=0,
    )
    rerun.may_differ += ["spec.skipped", "spec.python"]


def _ask_to_run(code: str, rerun: Rerun) -> None:
    if rerun.settings.sandbox == "none":
        raise CannotProceed(f"It would run {code}, which needs a sandbox.", "Choose another `sandbox`.")
    rerun.asks.append(f"run {code} in the sandbox")


def _take_model(evidence: IpoEvidence, rerun: Rerun) -> None:
    spec = evidence.plan.spec
    if spec.model is None:
        raise CannotProceed("Its plan asks a model, but names none.")
    rerun.take_model(spec.model)
    rerun.take("ipo", temperature=spec.temperature or 0, sampling_seed=spec.sampling_seed or 0)
    if spec.request_seconds:
        rerun.take("model", request_seconds=spec.request_seconds)
