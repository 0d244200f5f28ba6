"""What `reproduce` takes from an MNIST plan. No recorded command is run."""

from benchseal.protocols.mnist.conditions import MnistEvidence
from benchseal.protocols.mnist.records import Budget
from benchseal_runners.engine.reruns import Rerun


def take_work(evidence: MnistEvidence, rerun: Rerun) -> None:
    spec = evidence.plan.spec
    budget = {name: spec.overrides.get(name) for name in Budget.__struct_fields__}
    rerun.take("mnist", lessons=list(spec.lessons), seeds=spec.seeds, dataset=spec.dataset, **budget)
    rerun.may_differ.append("spec.lessons.*.source_sha256")
